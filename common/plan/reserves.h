// The reserves that lanes take from pools, by the rule of common/pool.
#pragma once

#include "common/plan/layout.h"
#include "common/plan/network.h"

namespace weir::plan {

// The chunks that so many lanes reserve in all, once they have come one after another.
uint32_t reserved_chunks(uint32_t pool_slots, uint32_t lanes);

// How many more lanes each node admits.
class Reserves {
 public:
  explicit Reserves(const Network& network);

  int room_at(NodeId node) const { return room_[index_of(node)]; }

  // False, with nothing taken, if a node lacks room.
  bool try_take(const Demand& demand, const Layout& layout);
  void take(const Demand& demand, const Layout& layout) { add(demand, layout, -1); }
  void give_back(const Demand& demand, const Layout& layout) { add(demand, layout, 1); }

 private:
  // Returns the least room that it leaves.
  int add(const Demand& demand, const Layout& layout, int sign);

  std::vector<int> room_;
};

}  // namespace weir::plan
