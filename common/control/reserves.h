// The planner's account of the slots that lanes reserve. It mirrors the admission rule of the real
// pools in common/aggregator.
#pragma once

#include <map>
#include <string_view>

#include "common/control/layout.h"
#include "common/control/network_model.h"

namespace weir::plan {

// The mean reserve of `lanes` lanes that were admitted to an empty pool one after another.
double mean_reserved_chunks(uint32_t pool_slots, uint32_t lanes);

// Tracks how many more lanes each node would admit. The demands must outlive this object.
class Reserves {
 public:
  explicit Reserves(const NetworkModel& network);

  int room_at(const Demand& demand, NodeId node) const;
  bool has_room(const Demand& demand, const Tree& tree, int lanes) const;

  // Whether the agents stay within their limit on stage reserves. `layout` must already be taken.
  bool leaves_room_in_agents(const Layout& layout) const;

  // False, with nothing taken, if a node lacks room.
  bool try_take(const Demand& demand, const Layout& layout);
  void take(const Demand& demand, const Layout& layout) { add(demand, layout, 1); }
  void give_back(const Demand& demand, const Layout& layout) { add(demand, layout, -1); }

 private:
  // Books the lanes even where they do not fit, and returns whether they all did.
  bool add(const Demand& demand, const Layout& layout, int sign);
  bool add_at(const Demand& demand, NodeId node, int lanes);

  const NetworkModel* network_;
  std::vector<int> room_;
  // Lanes by node and tenant, kept only where a quota or a partition limits the tenant.
  std::map<std::pair<NodeId, std::string_view>, int> tenants_lanes_;
};

}  // namespace weir::plan
