// The reserves that lanes take from pools, by the rule of common/aggregator.
#pragma once

#include <map>
#include <string_view>

#include "common/control/layout.h"
#include "common/control/network.h"

namespace weir::plan {

// What each of so many lanes reserves on average, once they have come one after another.
double mean_reserved_chunks(uint32_t pool_slots, uint32_t lanes);

// How many more lanes each node admits. The demands must outlive it.
class Reserves {
 public:
  explicit Reserves(const Network& network);

  int room_at(const Demand& demand, NodeId node) const;
  bool has_room(const Demand& demand, const Tree& tree, int lanes) const;

  // For a layout that has been taken: whether its agents would admit its trees.
  bool leaves_room_in_agents(const Layout& layout) const;

  // False, with nothing taken, if a node lacks room.
  bool try_take(const Demand& demand, const Layout& layout);
  void take(const Demand& demand, const Layout& layout) { add(demand, layout, 1); }
  void give_back(const Demand& demand, const Layout& layout) { add(demand, layout, -1); }

 private:
  // Returns whether all had room.
  bool add(const Demand& demand, const Layout& layout, int sign);
  bool add_at(const Demand& demand, NodeId node, int lanes);

  const Network* network_;
  std::vector<int> room_;
  // Kept only where a quota or a partition bounds the tenant.
  std::map<std::pair<NodeId, std::string_view>, int> tenants_lanes_;
};

}  // namespace weir::plan
