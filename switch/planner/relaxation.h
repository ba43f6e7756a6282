// Picks one tree for each new job by LP relaxation and iterative rounding.
//
// The LP lets a job split its rate over its candidates, and maximises the lowest weighted rate
// within the capacities of links and pools. The jobs whose rates are most concentrated on one tree
// are then fixed to that tree, and the LP is solved again for the rest.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

struct NewJob {
  size_t job = 0;
  std::vector<const CandidateTree*> candidates;  // at least one
};

// One candidate for each new job. Jobs already placed keep their layouts, but their rates may vary.
std::vector<const CandidateTree*> relax_and_round(const SearchState& state,
                                                  std::span<const NewJob> new_jobs);

}  // namespace weir::plan
