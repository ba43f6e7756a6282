#include "switch/planner/candidate_trees.h"

#include <algorithm>

#include "common/control/shape.h"
#include "common/control/trees.h"

namespace weir::plan {
namespace {

constexpr size_t kMostRoots = 48;
constexpr size_t kFewestRoots = 8;
constexpr size_t kRanksTimesRoots = 8192;
constexpr size_t kMostCentres = 8;
constexpr unsigned kAllLevels = UINT16_MAX;

// A tree that is one of several may get any lanes, so its costs are the mean of a few.
constexpr uint16_t kSketchLanes = 4;

struct Root {
  unsigned farthest = 0;  // of the job's hosts, in hops
  unsigned total = 0;
  size_t turn = 0;
  unsigned nearest = Topology::kUnreachable;
  NodeId node{};

  auto operator<=>(const Root&) const = default;
};

// Nearest first. Each job has its own order among equals, so that all of those are used.
std::vector<Root> roots_for(const SearchState& state, size_t job) {
  const std::vector<NodeId>& switches = state.network().switches_with_pools();
  const std::vector<NodeId> hosts = hosts_of(state.demand(job));
  std::vector<Root> roots;
  for (size_t index = 0; index < switches.size(); ++index) {
    Root root{.turn = derive_seed(job, index), .node = switches[index]};
    for (const NodeId host : hosts) {
      const unsigned hops = state.network().topology().hops(host, root.node);
      root.farthest = std::max(root.farthest, hops);
      root.nearest = std::min(root.nearest, hops);
      root.total += hops;
    }
    if (root.farthest != Topology::kUnreachable) roots.push_back(root);
  }
  std::ranges::sort(roots);
  return roots;
}

void add_option(SearchState& state, size_t job, std::optional<Tree> tree,
                CandidateTrees& candidates) {
  if (!tree || (!candidates.empty() && candidates.back().tree == *tree)) return;
  Layout sketch{{*tree}};
  const std::optional<Footprint> alone = state.trace(job, sketch);
  if (!alone) return;
  candidates.push_back({std::move(*tree), costs_of(state.network(), *alone)});
  if (state.network().fabric().policy != Policy::kPooled) return;
  sketch.trees[0].lanes = kSketchLanes;
  candidates.back().lane_costs =
      costs_of(state.network(), state.trace(job, sketch).value_or(*alone));
}

}  // namespace

std::vector<double> capacities(const Network& network) {
  std::vector<double> all;
  for (const Wire& wire : network.wires()) all.push_back(wire.bits_per_second);
  for (size_t node = 0; node < network.node_count(); ++node) {
    all.push_back(network.pool_slots(static_cast<NodeId>(node)) * network.chunk_bits());
  }
  return all;
}

uint32_t resource_of(const Network& network, NodeId pool) {
  return static_cast<uint32_t>(network.wires().size() + index_of(pool));
}

Costs costs_of(const Network& network, const Footprint& footprint) {
  Costs costs;
  for (const auto& [wire, copies] : footprint.loads) costs.push_back({wire, copies});
  for (const auto& [node, lanes, hold_seconds] : footprint.stakes) {
    costs.push_back({resource_of(network, node), hold_seconds * lanes / footprint.lanes});
  }
  return costs;
}

CandidateTrees candidates_for(SearchState& state, size_t job) {
  const Network& network = state.network();
  const Demand& demand = state.demand(job);
  const size_t most = std::clamp(kRanksTimesRoots / demand.hosts.size(), kFewestRoots, kMostRoots);
  const Reserves reserves = state.reserves_without(job);
  CandidateTrees candidates;
  size_t roots = 0;
  for (const Root& root : roots_for(state, job)) {
    const uint16_t lanes = network.switch_at(root.node).lanes;
    if (reserves.room_at(demand, root.node) < lanes) continue;
    if (++roots > most) break;
    add_option(state, job, flat_tree(demand.hosts.size(), root.node, lanes), candidates);
    if (network.fabric().policy == Policy::kPlaced) continue;
    const Funnel funnel(network, demand, root.node, job + index_of(root.node));
    for (const unsigned levels : {1U, kAllLevels}) {
      add_option(state, job, tree_of(demand, funnel.shape(levels), lanes), candidates);
    }
  }
  return candidates;
}

std::vector<NodeId> equal_centres(const SearchState& state, size_t job) {
  const std::vector<Root> roots = roots_for(state, job);
  std::vector<NodeId> centres;
  for (const Root& root : roots) {
    if (root.farthest > roots[0].farthest || centres.size() == kMostCentres) break;
    if (root.nearest > 1) centres.push_back(root.node);
  }
  if (centres.size() < 2) return {};
  std::ranges::sort(centres);
  return centres;
}

ChoiceRef spread_over(SearchState& state, size_t job, std::span<const NodeId> centres) {
  const Network& network = state.network();
  const Demand& demand = state.demand(job);
  Layout layout;
  for (const NodeId root : centres) {
    const Funnel funnel(network, demand, root, layout.trees.size());
    const auto lanes = static_cast<uint16_t>(
        std::min<size_t>(network.switch_at(root).lanes, kMaxTreeLanes / centres.size()));
    const Shape shape = funnel.shape(demand.needs_order ? 0 : kAllLevels);
    if (auto tree = tree_of(demand, shape, lanes)) layout.trees.push_back(*tree);
  }
  const std::shared_ptr<Choice> choice = state.prepare(job, std::move(layout));
  if (!choice) return nullptr;
  choice->is_spread = true;
  choice->burden = 1;
  return choice;
}

}  // namespace weir::plan
