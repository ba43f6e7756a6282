// Layouts that differ a little from a job's present one.
#pragma once

#include "switch/planner/candidate_trees.h"

namespace weir::plan {

// Other shapes for its trees, and under `pooled` other lanes. With many switches or ranks, only its
// trees without the aggregator whose pool holds it back.
std::vector<Layout> variants(const SearchState& state, size_t job,
                             const CandidateTrees& candidates);

// Its trees beside lanes in agents, and agents alone.
std::vector<Layout> with_agents(const SearchState& state, size_t job);

}  // namespace weir::plan
