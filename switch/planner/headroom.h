// What one job can expect of each resource beside the others, and the trees that suit that.
//
// These are quick guesses. The board judges them.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

class Headroom {
 public:
  enum class Beside : uint8_t { kOthers, kNobody };

  Headroom(SearchState& state, size_t job, Beside beside = Beside::kOthers);

  // The options whose reserves fit, the least crowded first.
  std::vector<const Option*> best_of(const CandidateTrees& candidates, size_t most) const;

  // Adds lane after lane, each on the tree that crowds the resources least. Returns the layouts on
  // the way that promise clearly more than all before them, the best first.
  std::vector<Layout> packings(const CandidateTrees& candidates, unsigned most_lanes, size_t most);

 private:
  double crowding_by(const Costs& costs, std::span<const double> used) const;

  SearchState& state_;
  const Demand& demand_;
  Reserves reserves_;             // without the job's own
  std::vector<double> scarcity_;  // by resource: one over what the job can expect
};

}  // namespace weir::plan
