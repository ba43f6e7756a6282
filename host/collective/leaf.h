// A rank as a leaf of all its job's trees: stripes each collective over their lanes.
#pragma once

#include <deque>

#include "host/collective/leaf_lane.h"

namespace weir {

class Leaf {
 public:
  // One parent for each lane.
  Leaf(const Plan& plan, Rank rank, std::span<const Route> parents, CollectiveQueue& collectives,
       Ports& ports);

  void post(const Collective& collective, Time deadline);
  void stop();

  void receive(const Message& message, Time now);
  Time transmit(Time now);

  // How far the oldest open collective's results are written, as an offset in its staging.
  uint64_t delivered_bytes() const;
  bool is_cut_off(size_t lane) const { return lanes_[lane].connection().is_cut_off(); }

 private:
  Plan plan_;
  CollectiveQueue& collectives_;
  Ports& ports_;
  std::deque<LeafLane> lanes_;
  size_t first_to_send_;
};

}  // namespace weir
