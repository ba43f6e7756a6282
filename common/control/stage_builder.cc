#include "common/control/stage_builder.h"

#include <numeric>

#include "common/aggregator/slot_account.h"

#include "common/fabric/ecmp.h"

namespace weir::plan {
namespace {

constexpr uint64_t kMaxPeriod = 1 << 20;

// Whether the sender's agent may take part in stages between hosts.
bool can_combine(const Fabric& fabric, const Demand& demand, size_t sender) {
  const Host& host = fabric.hosts[index_of(demand.hosts[sender]) - fabric.switches.size()];
  return stages_of(fabric, demand) != Stages::kFlat && sender < demand.can_be_root.size() &&
         demand.can_be_root[sender] &&
         most_reserved_for_stages(fabric.pool_slots(host)) >= kSlotsPerReservedChunk;
}

}  // namespace

Stages stages_of(const Fabric& fabric, const Demand& demand) {
  return demand.stages == Stages::kAuto ? fabric.stages : demand.stages;
}

StageBuilder::StageBuilder(const NetworkModel& network, const Hierarchy& hierarchy,
                           const Demand& demand, const Layout& base_layout)
    : network_(network), hierarchy_(hierarchy), demand_(demand), base_layout_(base_layout) {
  for (const Tree& tree : base_layout.trees)
    lane_parents_.insert(lane_parents_.end(), tree.lanes, parent_map_of(demand_, tree));

  const size_t roots = base_layout.agent_roots.size();
  const size_t kept = std::min(roots, kMaxStagedLanes - lane_parents_.size());
  for (size_t index = 0; index < kept; ++index) {
    const NodeId root = demand_.hosts[base_layout.agent_roots[index * roots / kept]];
    lane_parents_.push_back(parent_map_of(demand_, flat_tree(demand.hosts.size(), root)));
  }

  for (size_t sender = 0; sender < demand.hosts.size(); ++sender) {
    const NodeId host = demand.hosts[sender];
    most_links_ = std::max(most_links_, network.topology().graph().links_from(host).size());
    if (can_combine(network.fabric(), demand, sender)) eligible_hosts_.insert(host);
  }
}

// Lanes take different links, so a host with several needs as many lanes.
std::vector<Layout> StageBuilder::flat_layouts() const {
  std::vector<Layout> layouts{base_layout_};
  const size_t lanes = std::lcm(lane_parents_.size(), most_links_);
  if (!base_layout_.agent_roots.empty() || lanes == lane_parents_.size() || lanes > kMaxTreeLanes)
    return layouts;

  Layout striped{layouts[0].trees};
  for (Tree& tree : striped.trees)
    tree.lanes = static_cast<uint16_t>(tree.lanes * (lanes / lane_parents_.size()));
  layouts.push_back(std::move(striped));
  return layouts;
}

// A rank's own root has a single lane, so these are trees of one vertex. Consecutive lanes belong
// to consecutive cores, and they divide the one lane's window, down to two chunks each.
std::optional<Layout> StageBuilder::with_roots_on_all_cores() const {
  const Fabric& fabric = network_.fabric();
  if (!base_layout_.trees.empty()) return {};
  size_t lanes = kMaxStagedLanes / base_layout_.agent_roots.size();
  Layout layout;
  for (const Rank root : base_layout_.agent_roots) {
    const NodeId host = demand_.hosts[root];
    if (!eligible_hosts_.contains(host)) return {};
    lanes = std::min<size_t>(lanes, fabric.hosts[index_of(host) - fabric.switches.size()].cores);
    layout.trees.push_back(flat_tree(demand_.hosts.size(), host));
  }
  if (lanes < 2) return {};
  for (Tree& tree : layout.trees) tree.lanes = static_cast<uint16_t>(lanes);
  const size_t window = base_layout_.window_chunks;
  layout.window_chunks = static_cast<uint16_t>(std::max<size_t>(2, window / lanes));
  return layout;
}

bool StageBuilder::is_sharded() const {
  return base_layout_.trees.empty() && demand_.aggregators != Aggregators::kServer;
}

// `single` and `placed` model systems that aggregate in one switch, and nowhere else.
bool StageBuilder::may_use_agents_between_hosts() const {
  if (demand_.needs_order) return false;
  if (base_layout_.trees.empty()) return true;
  return base_layout_.agent_roots.empty() && network_.fabric().policy >= Policy::kTree &&
         demand_.aggregators != Aggregators::kSwitch;
}

std::vector<std::vector<Layout>> StageBuilder::staged_layouts() const {
  std::vector<std::vector<Layout>> by_depth;
  if (eligible_hosts_.empty()) return by_depth;

  // A level at which no two senders meet, or at which all do, adds no stage.
  size_t stages_before = 0;
  for (unsigned levels = 1; levels < hierarchy_.top() && may_use_agents_between_hosts(); ++levels) {
    const size_t groups = rotation_for(levels).groups;
    if (std::exchange(stages_before, groups) < groups) by_depth.push_back(staged_layouts(levels));
  }
  return by_depth;
}

// Tries lane counts at which all hosts lead equally often. Multiples of those can still spread
// better over ECMP paths.
std::vector<Layout> StageBuilder::staged_layouts(unsigned levels) const {
  const Rotation rotation = rotation_for(levels);
  const size_t step = is_sharded() ? 1 : lane_parents_.size();
  const size_t least_balanced = std::lcm(step, size_t{rotation.innermost_period});
  const size_t unit = least_balanced <= kMaxStagedLanes ? least_balanced : step;

  std::set<size_t> counts{unit};
  const size_t fully_balanced = std::lcm(step, rotation.period);
  counts.insert({fully_balanced, 2 * fully_balanced, kMaxStagedLanes / unit * unit});
  counts.insert({std::lcm(unit, most_links_), std::lcm(fully_balanced, most_links_)});

  std::vector<Layout> layouts;
  for (const size_t lanes : counts) {
    if (lanes <= kMaxStagedLanes) layouts.push_back(build(lanes, levels));
  }
  return layouts;
}

StageBuilder::Rotation StageBuilder::rotation_for(unsigned levels) const {
  Rotation rotation;
  for (size_t lane = 0; lane < lane_parents_.size(); ++lane)
    parents_of_lane(lane, levels, rotation);
  return rotation;
}

Layout StageBuilder::build(size_t lanes, unsigned levels) const {
  Layout layout;
  Rotation rotation;
  for (size_t lane = 0; lane < lanes; ++lane) {
    if (const auto tree = tree_of(demand_, parents_of_lane(lane, levels, rotation), 1))
      add_lanes(layout, *tree, 1);
  }
  return layout;
}

ParentMap StageBuilder::parents_of_lane(size_t lane, unsigned levels, Rotation& rotation) const {
  ParentMap map = lane_parents_[lane % lane_parents_.size()];
  std::map<NodeId, Leaders> hosts_below;
  for (const auto& [child, parent] : map.parents) {
    if (network_.topology().graph().is_host(child)) hosts_below[parent].push_back({child});
  }
  for (auto& [parent, members] : hosts_below) {
    for (unsigned level = 1; level <= levels; ++level)
      members = combine(members, level, parent, lane, map, rotation);
    if (!is_sharded()) continue;
    if (const auto root = elect_leader(members, lane, rotation)) map.root = root->host;
    for (const Leader& member : members) map.parents[member.host] = map.root;
  }
  return map;
}

// Elects a leader for each group of `level`, and returns the hosts that still send upwards. The
// group that contains the aggregator `above` needs no leader.
StageBuilder::Leaders StageBuilder::combine(const Leaders& members, unsigned level, NodeId above,
                                            size_t lane, ParentMap& map, Rotation& rotation) const {
  std::map<size_t, Leaders> groups;
  for (const Leader& member : members)
    groups[hierarchy_.group_of(member.host, level)].push_back(member);

  Leaders leaders;
  for (const auto& [group, peers] : groups) {
    const bool needs_no_leader =
        is_sharded() ? groups.size() == 1 : group == hierarchy_.group_of(above, level);
    const std::optional<Leader> leader =
        needs_no_leader || peers.size() == 1 ? std::nullopt : elect_leader(peers, lane, rotation);
    if (!leader) {
      leaders.insert(leaders.end(), peers.begin(), peers.end());
      continue;
    }
    for (const Leader& peer : peers) {
      if (peer.host != leader->host) map.parents[peer.host] = leader->host;
    }
    map.combining_hosts.insert(leader->host);
    leaders.push_back(*leader);
    ++rotation.groups;
  }
  return leaders;
}

// Rotates as ECMP does over paths: consecutive lanes pick consecutive members, and a whole period
// picks each host below those members.
std::optional<StageBuilder::Leader> StageBuilder::elect_leader(const Leaders& members, size_t lane,
                                                               Rotation& rotation) const {
  Leaders eligible;
  std::ranges::copy_if(members, std::back_inserter(eligible),
                       [&](const Leader& member) { return eligible_hosts_.contains(member.host); });
  if (eligible.empty()) return {};
  const auto count = static_cast<uint32_t>(eligible.size());
  const uint32_t below = std::ranges::max(eligible, {}, &Leader::period).period;
  if (below == 1) rotation.innermost_period = std::max(rotation.innermost_period, count);
  for (const Leader& member : eligible)
    rotation.period =
        std::min(std::lcm(rotation.period, uint64_t{count} * member.period), kMaxPeriod);
  return Leader{eligible[EcmpSelector(count, below, 0).choose(static_cast<uint16_t>(lane))].host,
                count * below};
}

// Flat lanes use the staged layout's window, so a narrower window needs more of them.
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
