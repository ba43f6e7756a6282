#include "switch/planner/variants.h"

#include <algorithm>

#include "common/control/shape.h"
#include "common/control/trees.h"

namespace weir::plan {
namespace {

constexpr size_t kSmallSwitches = 8;
constexpr size_t kSmallRanks = 16;

// Each rank has a connection to each agent's lane.
constexpr size_t kMostAgentEdges = 4096;

// Whether there are so few switches and ranks that every small step can be tried.
bool is_small(const SearchState& state, size_t job) {
  return state.network().switches_with_pools().size() <= kSmallSwitches &&
         state.demand(job).hosts.size() <= kSmallRanks;
}

// With equal trees joined, and no window.
void add_tidied(const Layout& layout, std::vector<Layout>& layouts) {
  Layout tidy{{}, layout.agent_roots};
  for (const Tree& tree : layout.trees) add_lanes(tidy, tree, tree.lanes);
  if (tidy.tree_lanes() <= kMaxTreeLanes) layouts.push_back(std::move(tidy));
}

// Once for all of a tree's lanes, and once for only one.
void add_replacements(const Layout& layout, size_t index, Tree tree, bool may_split,
                      std::vector<Layout>& layouts) {
  Layout changed = layout;
  if (may_split) tree.lanes = layout.trees[index].lanes;
  changed.trees[index] = tree;
  add_tidied(changed, layouts);
  if (!may_split || tree.lanes == 1) return;
  changed.trees[index].lanes = 1;
  changed.trees.push_back(layout.trees[index]);
  --changed.trees.back().lanes;
  add_tidied(changed, layouts);
}

void add_lane_changes(const Layout& layout, const CandidateTrees& candidates,
                      std::vector<Layout>& layouts) {
  const auto add_changed = [&](auto change) {
    Layout changed = layout;
    change(changed.trees);
    add_tidied(changed, layouts);
  };
  for (size_t index = 0; index < layout.trees.size(); ++index) {
    add_changed([&](auto& trees) { --trees[index].lanes; });
    add_changed([&](auto& trees) { ++trees[index].lanes; });
    // A lane's number decides its paths.
    if (index > 0) add_changed([&](auto& trees) { std::swap(trees[0], trees[index]); });
  }
  for (const Option& option : candidates) {
    add_changed([&](auto& trees) { trees.push_back({option.tree.vertices, option.tree.entries}); });
  }
}

void add_agent_changes(const Layout& layout, std::span<const Rank> roots,
                       std::vector<Layout>& layouts) {
  for (const Rank root : roots) {
    Layout changed = layout;
    std::vector<Rank>& chosen = changed.agent_roots;
    if (std::erase(chosen, root) == 0) chosen.insert(std::ranges::lower_bound(chosen, root), root);
    add_tidied(changed, layouts);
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
    const Shape shape = shape_of(demand, tree);
    if (!shape.parents.contains(bottleneck.node) ||
        !state.network().topology().is_switch(bottleneck.node)) {
      continue;
    }
    tree = tree_of(demand, without(shape, bottleneck.node), tree.lanes).value_or(tree);
  }
  std::vector<Layout> layouts;
  if (layout != state.choice(job)->layout) add_tidied(layout, layouts);
  return layouts;
}

}  // namespace

std::vector<Layout> variants(const SearchState& state, size_t job,
                             const CandidateTrees& candidates) {
  if (!is_small(state, job)) return around_bottleneck(state, job);
  const Network& network = state.network();
  const Demand& demand = state.demand(job);
  const Layout& layout = state.choice(job)->layout;
  const bool is_pooled = network.fabric().policy == Policy::kPooled;
  std::vector<Layout> layouts;
  if (is_pooled) {
    add_lane_changes(layout, candidates, layouts);
    add_agent_changes(layout, agent_roots_for(state, job), layouts);
  }
  for (size_t index = 0; index < layout.trees.size(); ++index) {
    for (const Option& option : candidates)
      add_replacements(layout, index, option.tree, is_pooled, layouts);
    for (const Shape& shape : neighbours(network, shape_of(demand, layout.trees[index]))) {
      const auto tree = tree_of(demand, shape, network.switch_at(shape.root).lanes);
      if (tree) add_replacements(layout, index, *tree, is_pooled, layouts);
    }
  }
  return layouts;
}

// All lanes weigh the same, so the numbers of both kinds set the agents' part.
std::vector<Layout> with_agents(const SearchState& state, size_t job) {
  const std::vector<Rank> roots = agent_roots_for(state, job);
  if (roots.empty() || roots.size() * state.demand(job).hosts.size() > kMostAgentEdges) return {};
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
