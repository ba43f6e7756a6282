// The lanes of one leaf that one packet core runs: every so many, from a first. That core owns it.
#pragma once

#include <deque>
#include <vector>

#include "host/datapath/leaf_lane.h"

namespace weir {

class LaneGroup {
 public:
  LaneGroup(Rank rank, size_t stride, Ports& ports)
      : stride_(stride), ports_(ports), first_to_send_(rank) {}

  // In the order of their numbers.
  template <class... Arguments>
  void add_lane(Arguments&&... arguments) {
    lanes_.emplace_back(std::forward<Arguments>(arguments)..., ports_);
    quiet_until_.emplace_back();
  }
  const LeafLane& lane(size_t number) const { return lanes_[number / stride_]; }
  // For giving it work.
  LeafLane& wake(size_t number) {
    quiet_until_[number / stride_] = {};
    return lanes_[number / stride_];
  }
  void prepare_to_leave();
  void start_turns_at(size_t index) { first_to_send_ = index; }

  // Takes a frame whose lane's number has the right remainder.
  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);
  // After `transmit`.
  bool is_blocked() const { return std::ranges::count(quiet_until_, Time{}) > 0; }

  // Empty if there is none in the collectives that the lanes have been given.
  std::optional<Position> first_unwritten() const;
  std::optional<Position> first_unstable() const;
  bool has_lost_result() const;

 private:
  Time transmit_on(size_t index, Time now);

  size_t stride_;
  Ports& ports_;
  std::deque<LeafLane> lanes_;
  size_t first_to_send_;
  // A job can have dozens of lanes, of which few have news in any one turn.
  std::vector<Time> quiet_until_;
  mutable std::optional<size_t> slowest_lane_;  // with the first unwritten chunk, if still known
};

// The earlier of two, of which either may be missing.
inline std::optional<Position> earlier(std::optional<Position> one, std::optional<Position> other) {
  return !one || (other && *other < *one) ? other : one;
}

}  // namespace weir
