// The state of the local search: the current solution, and the objective that compares solutions.
//
// Invariants: the solution's reserves fit the pools, and its shares are those of its choices.
#pragma once

#include <memory>

#include "common/control/rate_model.h"
#include "common/control/simple_layouts.h"

namespace weir::plan {

// A layout for one job, with what the search has computed about it.
struct Choice {
  Layout layout;
  Footprint footprint;
  // The objective divides the rate by these, so layouts with short RTTs, and simple ones, win.
  double latency_penalty = 1;
  double penalty = 1;
  bool is_current = false;  // the job already runs this layout
  bool is_spread = false;   // it has a tree under each of the job's `equal_cost_roots`
};

using ChoiceRef = std::shared_ptr<const Choice>;

struct Solution {
  std::vector<ChoiceRef> choices;  // null for a job that has none
  std::vector<Share> shares;
  Reserves reserves;
};

class SearchState {
 public:
  // Running jobs begin with their current layouts, where those still work.
  SearchState(const NetworkModel& network, std::span<const Demand> demands);

  const NetworkModel& network() const { return network_; }
  size_t size() const { return demands_.size(); }
  std::span<const Demand> demands() const { return demands_; }
  const Demand& demand(size_t job) const { return demands_[job]; }
  const ChoiceRef& choice(size_t job) const { return solution_.choices[job]; }
  const ChoiceRef& current(size_t job) const { return currents_[job]; }
  const Share& share(size_t job) const { return solution_.shares[job]; }
  const Solution& solution() const { return solution_; }

  // A tenant's weight is divided among its jobs, so that more of them buy it nothing.
  double weight(size_t job) const { return job_loads_[job].weight; }
  double weighted_rate(size_t job) const { return share(job).bits_per_second / weight(job); }
  bool is_viable(size_t job) const { return is_viable_[job]; }
  bool is_movable(size_t job) const;
  Reserves reserves_without(size_t job) const;

  std::optional<Footprint> trace(size_t job, const Layout& layout);

  // Gives the layout a window if it has none. Null if an edge has no path.
  std::shared_ptr<Choice> prepare(size_t job, Layout layout);

  // False, with nothing changed, if the choice is null or its reserves do not fit.
  bool put(size_t job, const ChoiceRef& choice);
  void restore(Solution solution) { solution_ = std::move(solution); }

  // Like `put`, but keeps the choice only if it is the job's first or improves the solution.
  bool offer(size_t job, const ChoiceRef& choice);
  bool offer(size_t job, Layout layout) { return offer(job, prepare(job, std::move(layout))); }

  bool is_better_than(const Solution& old) const;

  // The rates with these windows on real links, which share equally between jobs.
  std::vector<Share> shares_with(std::span<const uint16_t> windows);

  // The budget counts steps rather than time, so that the search is deterministic.
  void spend(uint64_t steps) { steps_ += steps; }
  uint64_t steps() const;

 private:
  void weigh_jobs();
  void adopt_current(size_t job);
  void update_shares();
  bool is_fairer_than(const Solution& old) const;

  const NetworkModel& network_;
  std::span<const Demand> demands_;
  FootprintTracer tracer_;
  RateModel rate_model_;
  std::vector<bool> is_viable_;
  std::vector<ChoiceRef> currents_;
  std::vector<JobLoad> job_loads_;
  Solution solution_;
  uint64_t steps_ = 0;
};

// Whether some job is clearly faster.
bool has_clear_gain(std::span<const Share> before, std::span<const Share> after);

// Whether the move from `before` to `after` justifies pausing the running job.
bool is_worth_a_pause(size_t job, const Solution& before, const Solution& after);

}  // namespace weir::plan
