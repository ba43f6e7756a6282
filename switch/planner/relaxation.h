// Chooses routes and rates together: one tree for each new job, by a linear program and rounding.
//
// The program lets a job split its rate over its options, and raises the lowest rate by weight
// within all links and pools. The jobs that lean most to one tree are then held to it, and the
// program is solved again for the rest.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

struct Applicant {
  size_t job = 0;
  std::vector<const Option*> options;  // at least one
};

// One option for each applicant. The jobs on the board keep their layouts, but not their rates.
std::vector<const Option*> relax_and_round(const SearchState& state,
                                           std::span<const Applicant> applicants);

}  // namespace weir::plan
