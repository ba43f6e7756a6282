// The candidate trees that the search chooses among, each with a linear approximation of its costs.
#pragma once

#include "switch/planner/search_state.h"

namespace weir::plan {

// Resources are numbered: first the directed links (in bit/s), then the nodes' pools (in bits).
struct Cost {
  uint32_t resource = 0;
  double amount = 0;  // for each bit per second of the job
};

using Costs = std::vector<Cost>;  // sorted by resource

std::vector<double> capacities(const NetworkModel& network);
uint32_t resource_of(const NetworkModel& network, NodeId pool);
Costs costs_of(const NetworkModel& network, const Footprint& footprint);

struct CandidateTree {
  Tree tree;  // with its root's `lanes`
  Costs costs;
  Costs lane_costs;  // as one of several trees, under `pooled`
};

using CandidateTrees = std::vector<CandidateTree>;

// For each of the roots nearest to the job: a flat tree, and deep ones if the policy has any.
CandidateTrees candidates_for(SearchState& state, size_t job);

// Switches that are equally close to the job and attached to none of its hosts, such as spines.
// Empty unless there are several.
std::vector<NodeId> equal_cost_roots(const SearchState& state, size_t job);

// A layout with one tree under each of `roots`.
ChoiceRef spread_over(SearchState& state, size_t job, std::span<const NodeId> roots);

}  // namespace weir::plan
