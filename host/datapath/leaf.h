// A rank as a leaf of all its job's trees, for one epoch: stripes each collective over their lanes.
// The main core owns it, and runs some of its lanes. It reaches the other cores' lanes by errands.
#pragma once

#include <span>

#include "host/datapath/side_leaf.h"

namespace weir {

class Leaf {
 public:
  // One parent for each lane. It replays all from the plan's start.
  Leaf(const Plan& plan, const LeafName& name, std::span<const LaneParent> parents,
       CollectiveQueue& collectives, ReplayBuffer& replay_buffer, HostCores& cores);
  Leaf(const Leaf&) = delete;
  Leaf& operator=(const Leaf&) = delete;
  ~Leaf();

  // Once this returns, no core touches the memory of an abandoned collective.
  void prepare_to_leave();

  // Takes a frame of one of the main core's lanes.
  void receive(RxPacket& packet, Time now) { own_.receive(packet, now); }
  Time transmit(Time now);
  // Brings the collectives' counts up to date with the other cores.
  void collect();

  // This rank has all before it, and perhaps more.
  Position surely_written() const;
  // Whether every rank has all before it.
  bool is_stable_before(Position end);

  // Ends the epoch: all that a replay could need goes to the replay buffer.
  struct Frontier {
    Position first_unwritten;
    Position first_unstable;
  };
  Frontier hand_over();

  bool is_silent_for(size_t lane, Duration limit);
  bool has_lost_result();

 private:
  void stripe_new_collectives();
  void stripe(Position first);
  LaneGroup& group_of(size_t lane);
  bool any_group(const auto& test);
  Position first_unstriped() const { return std::max(plan_.start, {striped_}); }

  Plan plan_;
  Rank rank_;
  CollectiveQueue& collectives_;
  ReplayBuffer& replay_buffer_;
  HostCores& cores_;
  LaneGroup own_;
  std::vector<std::unique_ptr<SideLeaf>> sides_;
  CollectiveNumber striped_;
};

}  // namespace weir
