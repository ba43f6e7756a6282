#include "switch/planner/neighbourhood.h"

#include <algorithm>
#include <utility>

#include "common/control/parent_map.h"

namespace weir::plan {
namespace {

constexpr size_t kSmallSwitches = 8;
constexpr size_t kSmallRanks = 16;

// Each rank has a connection to each agent's lane.
constexpr size_t kMaxAgentEdges = 4096;

bool contains_node(const ParentMap& map, NodeId node) {
  return node == map.root || map.parents.contains(node);
}

// Gives `to` those children of `from` that `should_move`.
ParentMap with_children_moved(ParentMap map, NodeId from, NodeId to, auto should_move) {
  for (auto& [child, parent] : map.parents) {
    if (parent == from && should_move(child)) parent = to;
  }
  return map;
}

ParentMap with_all_children_moved(ParentMap map, NodeId from, NodeId to) {
  return with_children_moved(std::move(map), from, to, [](NodeId) { return true; });
}

ParentMap replacing(const ParentMap& old, NodeId aggregator, NodeId unused) {
  ParentMap map = with_all_children_moved(old, aggregator, unused);
  if (aggregator == map.root) {
    map.root = unused;
  } else {
    map.parents[unused] = map.parents.extract(aggregator).mapped();
  }
  return map;
}

ParentMap inserting_below(const Topology& topology, const ParentMap& old, NodeId aggregator,
                          NodeId unused) {
  ParentMap map = with_children_moved(old, aggregator, unused, [&](NodeId child) {
    return topology.hops(child, unused) < topology.hops(child, aggregator);
  });
  map.parents[unused] = aggregator;
  return map;
}

ParentMap rooted_at(ParentMap map, NodeId node) {
  map.parents.erase(node);
  map.parents[std::exchange(map.root, node)] = node;
  return map;
}

// Moves each child to `new_parent`: alone, and together with the siblings whose first link leads to
// the same node.
void add_child_moves(const Graph& graph, const ParentMap& map, NodeId new_parent,
                     std::vector<ParentMap>& maps) {
  for (const auto& [child, parent] : map.parents) {
    if (child == new_parent || parent == new_parent) continue;
    ParentMap moved = map;
    moved.parents[child] = new_parent;
    const NodeId uplink = graph.links_from(child).front().to;
    ParentMap with_siblings = with_children_moved(moved, parent, new_parent, [&](NodeId sibling) {
      return sibling != new_parent && graph.links_from(sibling).front().to == uplink;
    });
    if (!contains_node(map, new_parent))
      moved.parents[new_parent] = with_siblings.parents[new_parent] = parent;
    if (with_siblings.parents != moved.parents) maps.push_back(std::move(with_siblings));
    maps.push_back(std::move(moved));
  }
}

// A new aggregator saves nothing until it has two children.
void add_pairings(const ParentMap& map, NodeId unused, std::vector<ParentMap>& maps) {
  for (auto one = map.parents.begin(); one != map.parents.end(); ++one) {
    for (auto other = std::next(one); other != map.parents.end(); ++other) {
      if (one->second != other->second) continue;
      ParentMap& paired = maps.emplace_back(map);
      paired.parents[unused] = one->second;
      paired.parents[one->first] = paired.parents[other->first] = unused;
    }
  }
}

// Drops an aggregator below the root, and gives its children to its parent.
ParentMap without(ParentMap map, NodeId aggregator) {
  const NodeId parent = map.parents.extract(aggregator).mapped();
  return with_all_children_moved(std::move(map), aggregator, parent);
}

// The trees one edit away: an aggregator dropped, added, replaced or made root, or a child moved.
std::vector<ParentMap> edited_trees(const NetworkModel& network, const ParentMap& map) {
  std::vector<ParentMap> maps;
  for (const NodeId node : network.switches_with_pools()) {
    add_child_moves(network.topology().graph(), map, node, maps);
    if (!contains_node(map, node)) {
      add_pairings(map, node, maps);
      continue;
    }
    if (node != map.root) {
      maps.push_back(without(map, node));
      maps.push_back(rooted_at(map, node));
    }
    for (const NodeId unused : network.switches_with_pools()) {
      if (contains_node(map, unused)) continue;
      maps.push_back(replacing(map, node, unused));
      maps.push_back(inserting_below(network.topology(), map, node, unused));
    }
  }
  return maps;
}

// Whether there are so few switches and ranks that the whole neighbourhood can be tried.
bool is_small(const SearchState& state, size_t job) {
  return state.network().switches_with_pools().size() <= kSmallSwitches &&
         state.demand(job).hosts.size() <= kSmallRanks;
}

// Adds the layout with its equal trees merged and its window unset, if it is within the lane limit.
void add_normalised(const Layout& layout, std::vector<Layout>& layouts) {
  Layout merged{{}, layout.agent_roots};
  for (const Tree& tree : layout.trees) add_lanes(merged, tree, tree.lanes);
  if (merged.tree_lanes() <= kMaxTreeLanes) layouts.push_back(std::move(merged));
}

// Replaces the tree at `index` for all of its lanes, and if `may_split` also for just one.
void add_replacements(const Layout& layout, size_t index, Tree tree, bool may_split,
                      std::vector<Layout>& layouts) {
  Layout changed = layout;
  if (may_split) tree.lanes = layout.trees[index].lanes;
  changed.trees[index] = tree;
  add_normalised(changed, layouts);
  if (!may_split || tree.lanes == 1) return;
  changed.trees[index].lanes = 1;
  changed.trees.push_back(layout.trees[index]);
  --changed.trees.back().lanes;
  add_normalised(changed, layouts);
}

void add_lane_changes(const Layout& layout, const CandidateTrees& candidates,
                      std::vector<Layout>& layouts) {
  const auto add_changed = [&](auto change) {
    Layout changed = layout;
    change(changed.trees);
    add_normalised(changed, layouts);
  };
  for (size_t index = 0; index < layout.trees.size(); ++index) {
    add_changed([&](auto& trees) { --trees[index].lanes; });
    add_changed([&](auto& trees) { ++trees[index].lanes; });
    // A lane's number decides its paths.
    if (index > 0) add_changed([&](auto& trees) { std::swap(trees[0], trees[index]); });
  }
  for (const CandidateTree& candidate : candidates) {
    add_changed(
        [&](auto& trees) { trees.push_back({candidate.tree.vertices, candidate.tree.entries}); });
  }
}

void add_agent_changes(const Layout& layout, std::span<const Rank> roots,
                       std::vector<Layout>& layouts) {
  for (const Rank root : roots) {
    Layout changed = layout;
    std::vector<Rank>& chosen = changed.agent_roots;
    if (std::erase(chosen, root) == 0) chosen.insert(std::ranges::lower_bound(chosen, root), root);
    add_normalised(changed, layouts);
  }
}

std::vector<Rank> agent_roots_for(const SearchState& state, size_t job) {
  if (state.demand(job).aggregators != Aggregators::kAuto) return {};
  return possible_roots(state.demand(job), state.reserves_without(job));
}

std::vector<Layout> around_bottleneck(const SearchState& state, size_t job) {
  const Demand& demand = state.demand(job);
  const Bottleneck& bottleneck = state.share(job).bottleneck;
  if (bottleneck.kind == Bottleneck::Kind::kLink || bottleneck.kind == Bottleneck::Kind::kWindow) {
    return {};
  }
  Layout layout = state.choice(job)->layout;
  for (Tree& tree : layout.trees) {
    const ParentMap map = parent_map_of(demand, tree);
    if (!map.parents.contains(bottleneck.node) ||
        !state.network().topology().is_switch(bottleneck.node)) {
      continue;
    }
    tree = tree_of(demand, without(map, bottleneck.node), tree.lanes).value_or(tree);
  }
  std::vector<Layout> layouts;
  if (layout != state.choice(job)->layout) add_normalised(layout, layouts);
  return layouts;
}

}  // namespace

std::vector<Layout> neighbourhood(const SearchState& state, size_t job,
                                  const CandidateTrees& candidates) {
  if (!is_small(state, job)) return around_bottleneck(state, job);
  const NetworkModel& network = state.network();
  const Demand& demand = state.demand(job);
  const Layout& layout = state.choice(job)->layout;
  const bool is_pooled = network.fabric().policy == Policy::kPooled;
  std::vector<Layout> layouts;
  if (is_pooled) {
    add_lane_changes(layout, candidates, layouts);
    add_agent_changes(layout, agent_roots_for(state, job), layouts);
  }
  for (size_t index = 0; index < layout.trees.size(); ++index) {
    for (const CandidateTree& candidate : candidates)
      add_replacements(layout, index, candidate.tree, is_pooled, layouts);
    for (const ParentMap& map : edited_trees(network, parent_map_of(demand, layout.trees[index]))) {
      const auto tree = tree_of(demand, map, network.switch_at(map.root).lanes);
      if (tree) add_replacements(layout, index, *tree, is_pooled, layouts);
    }
  }
  return layouts;
}

// All lanes carry equal traffic, so the ratio of agent lanes to tree lanes sets the agents' share.
std::vector<Layout> with_agents(const SearchState& state, size_t job) {
  const std::vector<Rank> roots = agent_roots_for(state, job);
  if (roots.empty() || roots.size() * state.demand(job).hosts.size() > kMaxAgentEdges) return {};
  std::vector<Layout> layouts{{{}, roots}};
  if (is_small(state, job)) {
    for (const Rank root : roots) layouts.push_back({{}, {root}});
  }
  const Layout& layout = state.choice(job)->layout;
  if (layout.trees.empty()) return layouts;
  for (Layout mixed{layout.trees}; mixed.tree_lanes() <= kMaxTreeLanes;) {
    for (const size_t count : {roots.size(), (roots.size() + 1) / 2}) {
      mixed.agent_roots.clear();
      for (size_t index = 0; index < count; ++index) {
        mixed.agent_roots.push_back(roots[index * roots.size() / count]);
      }
      layouts.push_back(mixed);
    }
    for (Tree& tree : mixed.trees) tree.lanes *= 2;
  }
  return layouts;
}

}  // namespace weir::plan
