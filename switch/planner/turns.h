// What one job tries in its turn, by the fabric's policy, while the others stay as they are.
#pragma once

#include "switch/planner/headroom.h"

namespace weir::plan {

class Turns {
 public:
  Turns(SearchState& state, const GiveUp& give_up);

  // The budget is for improvement alone: every job is placed, whatever that takes.
  void open_budget();
  bool has_budget() const { return state_.steps() < last_step_ && !(give_up_ && give_up_()); }

  // They last as long as this object.
  std::vector<const Option*> best_options(size_t job, size_t most);

  // A first layout: one tree if any has room, and else agents.
  void place(size_t job);

  // Under `pooled`, equal spines share a job unless that harms it or another.
  void spread(size_t job);

  // Gives the job the trees that would be best if it were alone, even if that is worse for now.
  void stripe(size_t job, unsigned most_lanes);

  // These say whether the job moved. They try other single trees, all large steps, and small ones.
  bool try_trees(size_t job);
  bool improve(size_t job);
  bool refine(size_t job);

 private:
  const CandidateTrees& candidates(size_t job);
  bool try_layouts(size_t job, std::vector<Layout> layouts);
  bool try_for_least_latency(size_t job);
  double latency(size_t job) const;

  SearchState& state_;
  const GiveUp& give_up_;
  Policy policy_;
  std::vector<std::optional<CandidateTrees>> candidates_;
  uint64_t last_step_ = 0;
};

}  // namespace weir::plan
