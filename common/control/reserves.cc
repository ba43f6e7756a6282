#include "common/control/reserves.h"

#include <algorithm>

#include "common/aggregator/slot_account.h"

namespace weir::plan {
namespace {

// The first lanes reserve four chunks each, the next two, and the rest one.
struct Tiers {
  uint32_t fours;
  uint32_t twos;

  explicit Tiers(uint32_t pool_slots)
      : fours(pool_slots / 8 / (4 * kSlotsPerReservedChunk)),
        twos(pool_slots / 4 / (2 * kSlotsPerReservedChunk) - 2 * fours) {}
};

int most_lanes(uint32_t slots, uint32_t most_reserved) {
  const Tiers tiers(slots);
  return static_cast<int>(std::min(slots, most_reserved) / kSlotsPerReservedChunk -
                          3 * tiers.fours - tiers.twos);
}

bool limits_tenant(const PoolLimits& limits, const std::string& tenant) {
  return limits.partitions || limits.quotas.contains(tenant);
}

}  // namespace

double mean_reserved_chunks(uint32_t pool_slots, uint32_t lanes) {
  const Tiers tiers(pool_slots);
  const uint32_t fours = std::min(lanes, tiers.fours);
  return static_cast<double>(lanes + 3 * fours + std::min(lanes - fours, tiers.twos)) / lanes;
}

Reserves::Reserves(const NetworkModel& network) : network_(&network) {
  for (size_t node = 0; node < network.node_count(); ++node) {
    const PoolLimits& limits = network.pool(static_cast<NodeId>(node));
    room_.push_back(most_lanes(limits.slots, limits.most_reserved));
  }
}

int Reserves::room_at(const Demand& demand, NodeId node) const {
  const PoolLimits& limits = network_->pool(node);
  if (!limits_tenant(limits, demand.tenant)) return room_[index_of(node)];
  const uint32_t slots = limits.most_slots(demand.tenant);
  int own_room = most_lanes(slots, slots);
  uint32_t others = 0;
  for (auto entry = tenants_lanes_.lower_bound({node, {}});
       entry != tenants_lanes_.end() && entry->first.first == node; ++entry) {
    if (entry->first.second == demand.tenant) {
      own_room -= entry->second;
    } else if (entry->second > 0) {
      ++others;
    }
  }
  if (limits.partitions && others >= *limits.partitions) return 0;
  return std::min(room_[index_of(node)], own_room);
}

bool Reserves::has_room(const Demand& demand, const Tree& tree, int lanes) const {
  return std::ranges::all_of(tree.vertices, [&](const Tree::Vertex& vertex) {
    return room_at(demand, vertex.node) >= lanes;
  });
}

bool Reserves::leaves_room_in_agents(const Layout& layout) const {
  const auto has_room = [&](const Tree::Vertex& vertex) {
    if (network_->topology().is_switch(vertex.node)) return true;
    const uint32_t slots = network_->pool_slots(vertex.node);
    return most_lanes(slots, slots) - room_[index_of(vertex.node)] <=
           most_lanes(slots, most_reserved_for_stages(slots));
  };
  return std::ranges::all_of(
      layout.trees, [&](const Tree& tree) { return std::ranges::all_of(tree.vertices, has_room); });
}

bool Reserves::try_take(const Demand& demand, const Layout& layout) {
  if (add(demand, layout, 1)) return true;
  give_back(demand, layout);
  return false;
}

bool Reserves::add(const Demand& demand, const Layout& layout, int sign) {
  bool had_room = true;
  for (const Tree& tree : layout.trees) {
    for (const Tree::Vertex& vertex : tree.vertices) {
      had_room &= add_at(demand, vertex.node, sign * tree.lanes);
    }
  }
  for (const Rank rank : layout.agent_roots) had_room &= add_at(demand, demand.hosts[rank], sign);
  return had_room;
}

bool Reserves::add_at(const Demand& demand, NodeId node, int lanes) {
  const bool had_room = room_at(demand, node) >= lanes;
  room_[index_of(node)] -= lanes;
  if (limits_tenant(network_->pool(node), demand.tenant))
    tenants_lanes_[{node, demand.tenant}] += lanes;
  return had_room;
}

}  // namespace weir::plan
