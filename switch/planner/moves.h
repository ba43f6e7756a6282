// The moves of the local search. Each changes one job's layout, as far as the fabric's policy
// allows, while the other jobs stay fixed.
#pragma once

#include "switch/planner/residual_capacity.h"

namespace weir::plan {

class Moves {
 public:
  Moves(SearchState& state, const CancelCheck& give_up);

  // The budget limits only improvement: every job gets an initial layout, whatever that costs.
  void start_budget();
  bool has_budget() const { return state_.steps() < last_step_ && !(give_up_ && give_up_()); }

  // The pointers are valid for as long as this object.
  std::vector<const CandidateTree*> best_candidates(size_t job, size_t most);

  // Gives the job its initial layout: one tree if any has room, or else agents.
  void place(size_t job);

  // Under `pooled`, spreads the job over equal-cost roots unless that slows it or another job.
  void spread(size_t job);

  // Gives the job the trees that would be best if it were alone, even if that is worse for now.
  void stripe(size_t job, unsigned most_lanes);

  // Each returns whether the job moved. Large moves replace the layout; small ones edit it.
  bool try_trees(size_t job);
  bool try_large_moves(size_t job);
  bool try_small_moves(size_t job);

 private:
  const CandidateTrees& candidates(size_t job);
  bool try_layouts(size_t job, std::vector<Layout> layouts);
  bool try_for_least_latency(size_t job);
  double latency(size_t job) const;

  SearchState& state_;
  const CancelCheck& give_up_;
  Policy policy_;
  std::vector<std::optional<CandidateTrees>> candidates_;
  uint64_t last_step_ = 0;
};

}  // namespace weir::plan
