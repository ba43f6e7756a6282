// A job's neighbourhood in the local search: the layouts that differ a little from its present one.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

// Edits of the job's trees, and under `pooled` of its lanes. With many switches or ranks, the only
// edit is to drop the aggregator whose pool is the bottleneck.
std::vector<Layout> neighbourhood(const SearchState& state, size_t job,
                                  const CandidateTrees& candidates);

// The job's trees with added lanes in agents, and layouts with agents alone.
std::vector<Layout> with_agents(const SearchState& state, size_t job);

}  // namespace weir::plan
