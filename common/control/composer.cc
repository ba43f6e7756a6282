#include "common/control/composer.h"

#include <numeric>

#include "common/control/trees.h"
#include "common/fabric/ecmp.h"

namespace weir::plan {
namespace {

constexpr uint64_t kMostTurnsCounted = 1 << 20;

}  // namespace

Composer::Composer(const Network& network, const Hierarchy& hierarchy, const Demand& demand,
                   const Senders& senders, const Layout& host_layout)
    : network_(network),
      hierarchy_(hierarchy),
      demand_(demand),
      senders_(senders),
      host_layout_(host_layout) {
  for (const Tree& tree : host_layout.trees)
    shapes_.insert(shapes_.end(), tree.lanes, shape_of(senders.demand, tree));

  const size_t roots = host_layout.agent_roots.size();
  const size_t kept = std::min(roots, kMaxStagedLanes - shapes_.size());
  for (size_t index = 0; index < kept; ++index) {
    const NodeId root = senders.demand.hosts[host_layout.agent_roots[index * roots / kept]];
    shapes_.push_back(shape_of(senders.demand, flat_tree(senders.count(), root)));
  }

  for (Rank rank = 0; rank < static_cast<Rank>(demand.hosts.size()); ++rank) {
    const NodeId host = demand.hosts[rank];
    most_links_ = std::max(most_links_, network.topology().graph().links_from(host).size());
    if (can_combine(network.fabric(), demand, rank) && !able_hosts_.insert(host).second)
      shared_hosts_.insert(host);
  }
}

// Lanes take different links, so a host with several needs as many lanes.
std::vector<Layout> Composer::flat_layouts() const {
  std::vector<Layout> layouts{senders_.spread_to_ranks(network_.fabric(), host_layout_)};
  const size_t lanes = std::lcm(shapes_.size(), most_links_);
  if (!host_layout_.agent_roots.empty() || lanes == shapes_.size() || lanes > kMaxTreeLanes)
    return layouts;

  Layout striped{layouts[0].trees};
  for (Tree& tree : striped.trees)
    tree.lanes = static_cast<uint16_t>(tree.lanes * (lanes / shapes_.size()));
  layouts.push_back(std::move(striped));
  return layouts;
}

bool Composer::is_sharded() const {
  return host_layout_.trees.empty() && demand_.aggregators != Aggregators::kServer;
}

// `single` and `placed` stand for systems that aggregate in one switch and nowhere else.
bool Composer::may_use_agents_between_hosts() const {
  if (demand_.needs_order) return false;
  if (host_layout_.trees.empty()) return true;
  return host_layout_.agent_roots.empty() && network_.fabric().policy >= Policy::kTree &&
         demand_.aggregators != Aggregators::kSwitch;
}

std::vector<std::vector<Layout>> Composer::staged_layouts() const {
  std::vector<std::vector<Layout>> by_depth;
  if (able_hosts_.empty()) return by_depth;
  if (senders_.count() == 1 && !shared_hosts_.empty() &&
      demand_.aggregators != Aggregators::kSwitch) {
    return {{{{flat_tree(demand_.hosts.size(), demand_.hosts[0])}}}};
  }
  if (!shared_hosts_.empty()) by_depth.push_back(staged_layouts(0));

  // A level at which no two senders meet, or at which all do, adds no stage.
  size_t stages_before = 0;
  for (unsigned levels = 1; levels < hierarchy_.top() && may_use_agents_between_hosts(); ++levels) {
    const size_t groups = count_turns(levels).groups;
    if (std::exchange(stages_before, groups) < groups) by_depth.push_back(staged_layouts(levels));
  }
  return by_depth;
}

// More lanes than the turns need can still spread better over equal paths.
std::vector<Layout> Composer::staged_layouts(unsigned levels) const {
  const Turns turns = count_turns(levels);
  const size_t step = levels > 0 && is_sharded() ? 1 : shapes_.size();
  const size_t least_even = std::lcm(step, size_t{turns.innermost});
  const size_t unit = least_even <= kMaxStagedLanes ? least_even : step;

  std::set<size_t> counts{unit};
  const size_t all_even = std::lcm(step, turns.all);
  if (levels > 0) counts.insert({all_even, 2 * all_even, kMaxStagedLanes / unit * unit});
  counts.insert({std::lcm(unit, most_links_), std::lcm(all_even, most_links_)});

  std::vector<Layout> layouts;
  for (const size_t lanes : counts) {
    if (lanes <= kMaxStagedLanes) layouts.push_back(compose(lanes, levels));
  }
  if (levels == 0 && host_layout_.agent_roots.empty())
    layouts[0].window_chunks = host_layout_.window_chunks;
  return layouts;
}

Composer::Turns Composer::count_turns(unsigned levels) const {
  Turns turns;
  for (size_t lane = 0; lane < shapes_.size() && levels > 0; ++lane)
    shape_of_lane(lane, levels, turns);
  return turns;
}

Layout Composer::compose(size_t lanes, unsigned levels) const {
  Layout layout;
  Turns turns;
  for (size_t lane = 0; lane < lanes; ++lane) {
    if (const auto tree = tree_of(demand_, shape_of_lane(lane, levels, turns), 1))
      add_lanes(layout, *tree, 1);
  }
  return layout;
}

Shape Composer::shape_of_lane(size_t lane, unsigned levels, Turns& turns) const {
  Shape shape = shapes_[lane % shapes_.size()];
  shape.combining_hosts = shared_hosts_;
  std::map<NodeId, Delegates> hosts_below;
  for (const auto& [child, parent] : shape.parents) {
    if (levels > 0 && network_.topology().graph().is_host(child))
      hosts_below[parent].push_back({child});
  }
  for (auto& [parent, members] : hosts_below) {
    for (unsigned level = 1; level <= levels; ++level)
      members = combine(members, level, parent, lane, shape, turns);
    if (!is_sharded()) continue;
    if (const auto root = elect(members, lane, turns)) shape.root = root->host;
    for (const Delegate& member : members) shape.parents[member.host] = shape.root;
  }
  return shape;
}

// Returns who speaks for each group of that level. A group that has `above` in it needs nobody.
Composer::Delegates Composer::combine(const Delegates& members, unsigned level, NodeId above,
                                      size_t lane, Shape& shape, Turns& turns) const {
  std::map<size_t, Delegates> groups;
  for (const Delegate& member : members)
    groups[hierarchy_.group_of(member.host, level)].push_back(member);

  Delegates delegates;
  for (const auto& [group, peers] : groups) {
    const bool is_served =
        is_sharded() ? groups.size() == 1 : group == hierarchy_.group_of(above, level);
    const std::optional<Delegate> delegate =
        is_served || peers.size() == 1 ? std::nullopt : elect(peers, lane, turns);
    if (!delegate) {
      delegates.insert(delegates.end(), peers.begin(), peers.end());
      continue;
    }
    for (const Delegate& peer : peers) {
      if (peer.host != delegate->host) shape.parents[peer.host] = delegate->host;
    }
    shape.combining_hosts.insert(delegate->host);
    delegates.push_back(*delegate);
    ++turns.groups;
  }
  return delegates;
}

// As with equal paths, a run of lanes gives each member a turn, and in the end each of its hosts.
std::optional<Composer::Delegate> Composer::elect(const Delegates& members, size_t lane,
                                                  Turns& turns) const {
  Delegates able;
  std::ranges::copy_if(members, std::back_inserter(able),
                       [&](const Delegate& member) { return able_hosts_.contains(member.host); });
  if (able.empty()) return {};
  const auto count = static_cast<uint32_t>(able.size());
  const uint32_t below = std::ranges::max(able, {}, &Delegate::period).period;
  if (below == 1) turns.innermost = std::max(turns.innermost, count);
  for (const Delegate& member : able)
    turns.all = std::min(std::lcm(turns.all, uint64_t{count} * member.period), kMostTurnsCounted);
  return Delegate{able[EcmpSelector(count, below, 0).choose(static_cast<uint16_t>(lane))].host,
                  count * below};
}

// They get the staged window, so where that is narrower there must be more of them.
Layout with_flat_lanes(Layout staged, const Layout& flat, const Demand& demand, uint64_t chunks) {
  std::vector<Tree> lanes;
  for_each_main_lane(demand, flat, [&](const Tree& tree) { lanes.push_back(tree); });
  const uint64_t window =
      std::min<uint64_t>(flat.window_chunks, (chunks + lanes.size() - 1) / lanes.size());
  const uint64_t repeats = (window + staged.window_chunks - 1) / staged.window_chunks;
  staged.flat_lanes =
      static_cast<uint16_t>(std::min<uint64_t>({chunks, repeats * lanes.size(), kMaxTreeLanes}));
  Layout added;
  for (size_t lane = 0; lane < staged.flat_lanes; ++lane)
    add_lanes(added, lanes[lane % lanes.size()], 1);
  staged.trees.insert(staged.trees.end(), added.trees.begin(), added.trees.end());
  return staged;
}

}  // namespace weir::plan
