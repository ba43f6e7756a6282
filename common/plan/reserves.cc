#include "common/plan/reserves.h"

#include <algorithm>

#include "common/aggregate/slot_account.h"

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

uint32_t most_lanes(const Network& network, NodeId node) {
  constexpr uint32_t kTinyPoolSlots = 64;
  const uint32_t slots = network.pool_slots(node);
  const uint32_t most_reserved = network.topology().is_switch(node)
                                     ? std::min(slots, std::max(slots / 2, kTinyPoolSlots))
                                     : slots;
  const Tiers tiers(slots);
  return most_reserved / kSlotsPerReservedChunk - 3 * tiers.fours - tiers.twos;
}

}  // namespace

uint32_t reserved_chunks(uint32_t pool_slots, uint32_t lanes) {
  const Tiers tiers(pool_slots);
  const uint32_t fours = std::min(lanes, tiers.fours);
  return lanes + 3 * fours + std::min(lanes - fours, tiers.twos);
}

Reserves::Reserves(const Network& network) {
  for (size_t node = 0; node < network.node_count(); ++node) {
    room_.push_back(static_cast<int>(most_lanes(network, static_cast<NodeId>(node))));
  }
}

bool Reserves::try_take(const Demand& demand, const Layout& layout) {
  if (add(demand, layout, -1) >= 0) return true;
  give_back(demand, layout);
  return false;
}

int Reserves::add(const Demand& demand, const Layout& layout, int sign) {
  int least = 0;
  for (const Tree& tree : layout.trees) {
    for (const Tree::Vertex& vertex : tree.vertices) {
      least = std::min(least, room_[index_of(vertex.node)] += sign * tree.lanes);
    }
  }
  for (const Rank rank : layout.agent_roots) {
    least = std::min(least, room_[index_of(demand.hosts[rank])] += sign);
  }
  return least;
}

}  // namespace weir::plan
