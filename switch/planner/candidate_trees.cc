#include "switch/planner/candidate_trees.h"

#include <algorithm>
#include <cmath>

#include "common/control/parent_map.h"

namespace weir::plan {
namespace {

// A job gets kRanksTimesRoots / ranks candidate roots, within these bounds.
constexpr size_t kMaxRoots = 48;
constexpr size_t kFewestRoots = 8;
constexpr size_t kRanksTimesRoots = 8192;
constexpr size_t kMaxEqualCostRoots = 8;
constexpr double kEqualDelays = 1.1;  // up to this ratio
constexpr unsigned kAllLevels = UINT16_MAX;

// A lane's number decides its ECMP paths. A tree that is one of several may get any numbers, so its
// costs are averaged over a few lanes.
constexpr uint16_t kSampleLanes = 4;

struct Root {
  unsigned farthest = 0;    // the hops to the job's farthest host
  bool is_distant = false;  // another root with as many hops has far less delay
  unsigned total = 0;
  size_t tie_break = 0;
  unsigned nearest = Topology::kUnreachable;
  NodeId node{};
  double delay_seconds = 0;  // from the farthest host

  auto operator<=>(const Root&) const = default;
};

void mark_distant(std::vector<Root>& roots) {
  std::map<unsigned, double> least_delays;
  for (const Root& root : roots) {
    double& least = least_delays.try_emplace(root.farthest, INFINITY).first->second;
    least = std::min(least, root.delay_seconds);
  }
  for (Root& root : roots)
    root.is_distant = root.delay_seconds > kEqualDelays * least_delays[root.farthest];
}

// Nearest first. Ties are broken by a hash of the job, so that jobs spread over equal roots.
std::vector<Root> roots_for(const SearchState& state, size_t job) {
  const std::vector<NodeId>& switches = state.network().switches_with_pools();
  const std::vector<NodeId> hosts = hosts_of(state.demand(job));
  std::vector<Root> roots;
  for (size_t index = 0; index < switches.size(); ++index) {
    Root root{.tie_break = derive_seed(job, index), .node = switches[index]};
    for (const NodeId host : hosts) {
      const unsigned hops = state.network().topology().hops(host, root.node);
      root.farthest = std::max(root.farthest, hops);
      root.nearest = std::min(root.nearest, hops);
      root.total += hops;
    }
    if (root.farthest == Topology::kUnreachable) continue;
    for (const NodeId host : hosts)
      root.delay_seconds =
          std::max(root.delay_seconds, state.network().delay_seconds(host, root.node));
    roots.push_back(root);
  }
  mark_distant(roots);
  std::ranges::sort(roots);
  return roots;
}

// Shortest paths from a job's hosts to a root, chosen so that they merge as early as possible.
class ShortestPathTree {
 public:
  // `tie_break` chooses among equal-cost next hops. All hosts must reach the root.
  ShortestPathTree(const NetworkModel& network, const Demand& demand, NodeId root, size_t tie_break)
      : network_(network), demand_(demand), root_(root) {
    for (const NodeId host : demand.hosts) add_path(host, tie_break);
    std::ranges::sort(forwarders_, std::greater());
  }

  // Aggregates wherever paths merge at a pool, but at most `levels` times below the root.
  ParentMap with_aggregators(unsigned levels) const {
    struct Inflow {
      unsigned streams = 0;
      unsigned levels = 0;
    };
    std::map<NodeId, Inflow> inflows;
    for (const NodeId host : demand_.hosts) ++inflows[next_.at(host)].streams;
    std::set<NodeId> aggregators{root_};
    for (const auto& [distance, node] : forwarders_) {
      Inflow inflow = inflows[node];
      if (inflow.streams > 1 && inflow.levels < levels && network_.is_switch_with_pool(node)) {
        aggregators.insert(node);
        inflow = {1, inflow.levels + 1};
      }
      Inflow& above = inflows[next_.at(node)];
      above = {above.streams + inflow.streams, std::max(above.levels, inflow.levels)};
    }
    ParentMap map{root_};
    for (auto [node, parent] : next_) {
      if (!aggregators.contains(node) && !network_.topology().graph().is_host(node)) continue;
      while (!aggregators.contains(parent)) parent = next_.at(parent);
      map.parents[node] = parent;
    }
    return map;
  }

 private:
  void add_path(NodeId host, size_t tie_break) {
    const Topology& topology = network_.topology();
    for (NodeId node = host; node != root_ && !next_.contains(node); node = next_[node]) {
      const std::vector<DirectedLink> links = topology.next_hops(node, root_);
      const auto joining = std::ranges::find_if(
          links, [&](const DirectedLink& link) { return next_.contains(link.to); });
      next_[node] = joining != links.end() ? joining->to : links[tie_break % links.size()].to;
      if (node != host) forwarders_.emplace_back(topology.hops(node, root_), node);
    }
  }

  const NetworkModel& network_;
  const Demand& demand_;
  NodeId root_;
  std::map<NodeId, NodeId> next_;
  std::vector<std::pair<unsigned, NodeId>> forwarders_;  // with their distances, farthest first
};

void add_candidate(SearchState& state, size_t job, std::optional<Tree> tree,
                   CandidateTrees& candidates) {
  if (!tree || (!candidates.empty() && candidates.back().tree == *tree)) return;
  Layout sample{{*tree}};
  const std::optional<Footprint> alone = state.trace(job, sample);
  if (!alone) return;
  candidates.push_back({std::move(*tree), costs_of(state.network(), *alone)});
  if (state.network().fabric().policy != Policy::kPooled) return;
  sample.trees[0].lanes = kSampleLanes;
  candidates.back().lane_costs =
      costs_of(state.network(), state.trace(job, sample).value_or(*alone));
}

}  // namespace

std::vector<double> capacities(const NetworkModel& network) {
  std::vector<double> all;
  for (const LinkParams& link : network.links()) all.push_back(link.bits_per_second);
  for (size_t node = 0; node < network.node_count(); ++node) {
    all.push_back(network.pool_slots(static_cast<NodeId>(node)) * network.chunk_bits());
  }
  return all;
}

uint32_t resource_of(const NetworkModel& network, NodeId pool) {
  return static_cast<uint32_t>(network.links().size() + index_of(pool));
}

Costs costs_of(const NetworkModel& network, const Footprint& footprint) {
  Costs costs;
  for (const auto& [link, copies] : footprint.loads) costs.push_back({link, copies});
  for (const auto& [node, lanes, hold_seconds] : footprint.pools) {
    costs.push_back({resource_of(network, node), hold_seconds * lanes / footprint.lanes});
  }
  return costs;
}

CandidateTrees candidates_for(SearchState& state, size_t job) {
  const NetworkModel& network = state.network();
  const Demand& demand = state.demand(job);
  const size_t most = std::clamp(kRanksTimesRoots / demand.hosts.size(), kFewestRoots, kMaxRoots);
  const Reserves reserves = state.reserves_without(job);
  CandidateTrees candidates;
  size_t roots = 0;
  for (const Root& root : roots_for(state, job)) {
    const uint16_t lanes = network.switch_at(root.node).lanes;
    if (reserves.room_at(demand, root.node) < lanes) continue;
    if (++roots > most) break;
    add_candidate(state, job, flat_tree(demand.hosts.size(), root.node, lanes), candidates);
    if (network.fabric().policy == Policy::kPlaced) continue;
    const ShortestPathTree paths(network, demand, root.node, job + index_of(root.node));
    for (const unsigned levels : {1U, kAllLevels}) {
      add_candidate(state, job, tree_of(demand, paths.with_aggregators(levels), lanes), candidates);
    }
  }
  return candidates;
}

std::vector<NodeId> equal_cost_roots(const SearchState& state, size_t job) {
  const std::vector<Root> ranked = roots_for(state, job);
  std::vector<NodeId> roots;
  for (const Root& root : ranked) {
    if (root.farthest > ranked[0].farthest || root.is_distant || roots.size() == kMaxEqualCostRoots)
      break;
    if (root.nearest > 1) roots.push_back(root.node);
  }
  if (roots.size() < 2) return {};
  std::ranges::sort(roots);
  return roots;
}

ChoiceRef spread_over(SearchState& state, size_t job, std::span<const NodeId> roots) {
  const NetworkModel& network = state.network();
  const Demand& demand = state.demand(job);
  Layout layout;
  for (const NodeId root : roots) {
    const ShortestPathTree paths(network, demand, root, layout.trees.size());
    const auto lanes = static_cast<uint16_t>(
        std::min<size_t>(network.switch_at(root).lanes, kMaxTreeLanes / roots.size()));
    const ParentMap map = paths.with_aggregators(demand.needs_order ? 0 : kAllLevels);
    if (auto tree = tree_of(demand, map, lanes)) layout.trees.push_back(*tree);
  }
  const std::shared_ptr<Choice> choice = state.prepare(job, std::move(layout));
  if (!choice) return nullptr;
  choice->is_spread = true;
  choice->penalty = 1;
  return choice;
}

}  // namespace weir::plan
