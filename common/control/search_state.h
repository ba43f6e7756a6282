// The layouts that a search has chosen so far, their rates, and what counts as better.
//
// Reserves always fit, and the shares are always those of the present choices.
#pragma once

#include <memory>

#include "common/control/basic.h"
#include "common/control/sharing.h"

namespace weir::plan {

// A change of layout costs its job a pause, so some job must gain this much by it.
inline constexpr double kClearGain = 1.1;

struct Choice {
  Layout layout;
  Footprint footprint;
  double burden = 1;  // its rate counts for this many times less, so that simple layouts win
  bool is_current = false;
  bool is_spread = false;  // over all the equal switches at the job's centre
};

using ChoiceRef = std::shared_ptr<const Choice>;

struct Position {
  std::vector<ChoiceRef> choices;  // null for a job that has none
  std::vector<Share> shares;
  Reserves reserves;
};

class SearchState {
 public:
  // Running jobs begin with their current layouts, where those still work.
  SearchState(const Network& network, std::span<const Demand> demands);

  const Network& network() const { return network_; }
  size_t size() const { return demands_.size(); }
  std::span<const Demand> demands() const { return demands_; }
  const Demand& demand(size_t job) const { return demands_[job]; }
  const ChoiceRef& choice(size_t job) const { return position_.choices[job]; }
  const ChoiceRef& current(size_t job) const { return currents_[job]; }
  const Share& share(size_t job) const { return position_.shares[job]; }
  const Position& position() const { return position_; }

  // A tenant's weight is divided among its jobs, so that more of them buy it nothing.
  double weight(size_t job) const { return contenders_[job].weight; }
  double level(size_t job) const { return share(job).bits_per_second / weight(job); }
  bool is_viable(size_t job) const { return is_viable_[job]; }
  bool is_movable(size_t job) const;
  Reserves reserves_without(size_t job) const;

  std::optional<Footprint> trace(size_t job, const Layout& layout);

  // Gives the layout a window if it has none. Null if an edge has no path.
  std::shared_ptr<Choice> prepare(size_t job, Layout layout);

  // False, with nothing changed, if the choice is null or its reserves do not fit.
  bool put(size_t job, const ChoiceRef& choice);
  void restore(Position position) { position_ = std::move(position); }

  // Puts the choice only if that is better.
  bool offer(size_t job, const ChoiceRef& choice);
  bool offer(size_t job, Layout layout) { return offer(job, prepare(job, std::move(layout))); }

  bool is_better_than(const Position& old) const;

  // The rates with these windows, if links were shared by weight or else equally.
  std::vector<Share> shares_with(std::span<const uint16_t> windows, bool by_weight);

  // Counts steps rather than time, so that a search always stops at the same place.
  void spend(uint64_t steps) { steps_ += steps; }
  uint64_t steps() const;

 private:
  void weigh_jobs();
  void adopt_current(size_t job);
  void reshare();
  bool is_fairer_than(const Position& old) const;

  const Network& network_;
  std::span<const Demand> demands_;
  Tracer tracer_;
  Sharing sharing_;
  std::vector<bool> is_viable_;
  std::vector<ChoiceRef> currents_;
  std::vector<Contender> contenders_;
  Position position_;
  uint64_t steps_ = 0;
};

// Whether some job is clearly faster.
bool has_clear_gain(std::span<const Share> before, std::span<const Share> after);

// Whether a job that runs as `before` says should pause for `after`.
bool is_worth_a_pause(size_t job, const Position& before, const Position& after);

}  // namespace weir::plan
