// The trees that a search chooses among, each with a linear sketch of what it costs.
#pragma once

#include "common/control/search_state.h"

namespace weir::plan {

// Resources are the wires, in bits per second, and then the nodes' pools, in bits.
struct Cost {
  uint32_t resource = 0;
  double amount = 0;  // for each bit per second of the job
};

using Costs = std::vector<Cost>;  // by rising resource

std::vector<double> capacities(const Network& network);
uint32_t resource_of(const Network& network, NodeId pool);
Costs costs_of(const Network& network, const Footprint& footprint);

struct Option {
  Tree tree;  // with its root's `lanes`
  Costs costs;
  Costs lane_costs;  // as one of several trees, under `pooled`
};

using CandidateTrees = std::vector<Option>;

// For each of the roots nearest to the job: a flat tree, and deep ones if the policy has any.
CandidateTrees candidates_for(SearchState& state, size_t job);

// Equal switches above all the job's hosts, such as spines. Empty unless there are several.
std::vector<NodeId> equal_centres(const SearchState& state, size_t job);

// A deep tree under each of those.
ChoiceRef spread_over(SearchState& state, size_t job, std::span<const NodeId> centres);

}  // namespace weir::plan
