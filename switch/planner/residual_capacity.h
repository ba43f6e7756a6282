// Greedy heuristics that rank trees for one job by the residual capacity that other jobs leave.
//
// They only propose layouts. SearchState evaluates those with the full rate model.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

class ResidualCapacity {
 public:
  enum class Beside : uint8_t { kOthers, kNobody };

  ResidualCapacity(SearchState& state, size_t job, Beside beside = Beside::kOthers);

  // The candidates whose reserves fit, the least congested first.
  std::vector<const CandidateTree*> best_of(const CandidateTrees& candidates, size_t most) const;

  // Greedy tree packing: adds one lane at a time, on the tree that adds the least congestion.
  // Returns the intermediate layouts that promise a clearly higher rate than all before them, the
  // best first.
  std::vector<Layout> packings(const CandidateTrees& candidates, unsigned most_lanes, size_t most);

 private:
  double added_congestion(const Costs& costs, std::span<const double> used) const;

  SearchState& state_;
  const Demand& demand_;
  Reserves reserves_;             // without the job's own
  std::vector<double> scarcity_;  // by resource: 1 / the capacity available to the job
};

}  // namespace weir::plan
