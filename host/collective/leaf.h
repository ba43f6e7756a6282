// A rank as a leaf of all its job's trees, for one epoch: stripes each collective over their lanes.
#pragma once

#include <deque>

#include "host/collective/leaf_lane.h"

namespace weir {

class Leaf {
 public:
  // One parent for each lane. It replays all from the plan's start.
  Leaf(const Plan& plan, Rank rank, std::span<const LaneParent> parents,
       CollectiveQueue& collectives, Holdings& holdings, Ports& ports);

  void prepare_to_leave();

  void receive(Message& message, Time now);
  Time transmit(Time now);

  // This rank has all before the first, and every rank all before the second.
  Position first_unwritten() const;
  Position first_unstable() const;

  // Ends the epoch: all that a replay could need goes to the holdings.
  void hand_over();

  bool is_cut_off(size_t lane) const { return lanes_[lane].connection().is_cut_off(); }
  bool has_lost_result() const;

 private:
  void stripe_new_collectives();
  Time transmit_on(size_t index, Time now);
  Position first_unstriped() const { return std::max(plan_.start, {striped_}); }

  Plan plan_;
  Rank rank_;
  CollectiveQueue& collectives_;
  Holdings& holdings_;
  Ports& ports_;
  std::deque<LeafLane> lanes_;
  CollectiveNumber striped_;
  size_t first_to_send_;

  // A job can have dozens of lanes, of which few have news in any one turn.
  std::vector<Time> quiet_until_;
  mutable std::optional<size_t> slowest_lane_;  // with the first unwritten chunk, if still known
};

}  // namespace weir
