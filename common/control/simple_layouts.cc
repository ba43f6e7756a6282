#include "common/control/simple_layouts.h"

#include <algorithm>
#include <set>

#include "common/wire/plan.h"

namespace weir::plan {
namespace {

// All ranks send to a root at once (incast). This many chunks in flight keep the root's link busy,
// and still fit a switch's buffer.
constexpr size_t kChunksTowardsRoot = 192;

bool all_reach(const Topology& topology, std::span<const NodeId> hosts, NodeId node) {
  return std::ranges::all_of(hosts, [&](NodeId host) { return topology.is_reachable(host, node); });
}

bool is_connected(const Topology& topology, const Demand& demand, const Tree& tree) {
  const auto reaches = [&](NodeId child, uint16_t vertex) {
    return vertex < tree.vertices.size() &&
           topology.is_reachable(child, tree.vertices[vertex].node);
  };
  return std::ranges::equal(demand.hosts, tree.entries, reaches) &&
         std::ranges::all_of(tree.vertices, [&](const Tree::Vertex& vertex) {
           return reaches(vertex.node, vertex.parent);
         });
}

uint16_t window_of(const Fabric& fabric, const Switch& node) {
  return node.window_chunks.value_or(default_window_chunks(fabric.mtu));
}

std::optional<Layout> on_first_switch(const NetworkModel& network, const Demand& demand) {
  if (!may_use_switches(demand)) return {};
  for (const NodeId node : network.switches_with_pools()) {
    if (all_reach(network.topology(), demand.hosts, node))
      return in_switch(network.fabric(), node, demand.hosts.size());
  }
  return {};
}

// With several switches, a running job returns to the first switch once that is up and has room.
std::optional<Layout> revise_layout(const NetworkModel& network, const Demand& demand,
                                    Reserves& reserves) {
  if (demand.is_pinned || network.fabric().switches.size() < 2) return demand.current;
  std::optional<Layout> wanted = on_first_switch(network, demand);
  if (!wanted || wanted == demand.current || !reserves.try_take(demand, *wanted)) {
    return demand.current;
  }
  reserves.give_back(demand, *demand.current);
  return wanted;
}

std::optional<Layout> first_layout(const NetworkModel& network, const Demand& demand,
                                   Reserves& reserves) {
  std::optional<Layout> layout = on_first_switch(network, demand);
  if (layout && reserves.try_take(demand, *layout)) return layout;
  layout = in_agents(network, demand, reserves);
  if (layout) reserves.take(demand, *layout);
  return layout;
}

}  // namespace

std::vector<NodeId> hosts_of(const Demand& demand) {
  std::vector<NodeId> hosts = demand.hosts;
  std::ranges::sort(hosts);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

// Hosts do not forward, so only a switch that all of them reach spares the check of every pair.
bool hosts_are_connected(const Topology& topology, const Demand& demand) {
  if (demand.hosts.empty()) return false;
  for (const DirectedLink& link : topology.graph().links_from(demand.hosts[0])) {
    if (!topology.graph().is_host(link.to) && all_reach(topology, demand.hosts, link.to)) {
      return true;
    }
  }
  const std::vector<NodeId> hosts = hosts_of(demand);
  return std::ranges::all_of(hosts, [&](NodeId host) { return all_reach(topology, hosts, host); });
}

bool can_keep_current(const Topology& topology, const Demand& demand) {
  if (!demand.current || (demand.current->trees.empty() && demand.current->agent_roots.empty())) {
    return false;
  }
  return std::ranges::all_of(demand.current->agent_roots,
                             [&](Rank rank) { return rank < demand.hosts.size(); }) &&
         std::ranges::all_of(demand.current->trees, [&](const Tree& tree) {
           return is_connected(topology, demand, tree);
         });
}

bool has_consecutive_subtrees(const Demand& demand, const Layout& layout) {
  for (const Ranks& ranks : demand.ranks) {
    if (ranks.back() - ranks.front() + 1U != ranks.size()) return false;
  }
  for (const Tree& tree : layout.trees) {
    std::vector<std::optional<size_t>> latest_senders(tree.vertices.size());
    for (size_t sender = 0; sender < tree.entries.size(); ++sender) {
      for (size_t vertex = tree.entries[sender]; vertex != 0;
           vertex = tree.vertices[vertex].parent) {
        const std::optional<size_t> before = std::exchange(latest_senders[vertex], sender);
        if (before && *before + 1 != sender) return false;
      }
    }
  }
  return true;
}

Layout in_switch(const Fabric& fabric, NodeId node, size_t ranks) {
  const Switch& root = fabric.switches[index_of(node)];
  return {{flat_tree(ranks, node, root.lanes)}, {}, window_of(fabric, root)};
}

std::vector<Rank> possible_roots(const Demand& demand, const Reserves& reserves) {
  std::vector<Rank> roots;
  std::set<NodeId> hosts;
  for (Rank rank = 0; rank < demand.hosts.size() && roots.size() < kMaxLanes; ++rank) {
    const NodeId host = demand.hosts[rank];
    const bool may_be_root =
        (rank < demand.can_be_root.size() && demand.can_be_root[rank]) ||
        (demand.current && std::ranges::binary_search(demand.current->agent_roots, rank));
    if (may_be_root && reserves.room_at(demand, host) > 0 && hosts.insert(host).second) {
      roots.push_back(rank);
    }
  }
  return roots;
}

uint16_t agents_window(const Fabric& fabric, size_t ranks) {
  const size_t usual = fabric.switches.empty() ? default_window_chunks(fabric.mtu)
                                               : window_of(fabric, fabric.switches.front());
  return static_cast<uint16_t>(std::min(usual, std::max<size_t>(2, kChunksTowardsRoot / ranks)));
}

std::optional<Layout> in_agents(const NetworkModel& network, const Demand& demand,
                                const Reserves& reserves) {
  if (demand.aggregators == Aggregators::kSwitch) return {};
  std::vector<Rank> roots = possible_roots(demand, reserves);
  if (roots.empty()) return {};
  if (demand.aggregators == Aggregators::kServer) roots.erase(roots.begin() + 1, roots.end());
  return Layout{{}, std::move(roots), agents_window(network.fabric(), demand.hosts.size())};
}

Layouts lay_out_on_first_switch(const NetworkModel& network, std::span<const Demand> demands) {
  Reserves reserves(network);
  Layouts layouts(demands.size());
  std::vector<size_t> jobs;
  for (size_t job = 0; job < demands.size(); ++job) {
    if (!hosts_are_connected(network.topology(), demands[job])) continue;
    jobs.push_back(job);
    if (!can_keep_current(network.topology(), demands[job])) continue;
    layouts[job] = demands[job].current;
    reserves.take(demands[job], *layouts[job]);
  }
  for (const bool is_running : {true, false}) {
    for (const size_t job : jobs) {
      if (demands[job].current.has_value() != is_running) continue;
      layouts[job] = (layouts[job] ? revise_layout : first_layout)(network, demands[job], reserves);
    }
  }
  return layouts;
}

}  // namespace weir::plan
