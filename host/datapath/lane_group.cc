#include "host/datapath/lane_group.h"

namespace weir {

void LaneGroup::prepare_to_leave() {
  for (LeafLane& lane : lanes_) lane.prepare_to_leave();
  std::ranges::fill(quiet_until_, Time{});
}

void LaneGroup::receive(RxPacket& packet, Time now) {
  const uint16_t number = packet.envelope.header.lane;
  const size_t index = number / stride_;
  if (index >= quiet_until_.size()) return ports_.counters().drop(Drop::kMalformed);
  if (packet.reply_route.remote.ip != lanes_[index].connection().route().remote.ip)
    return ports_.counters().drop(Drop::kStale);
  wake(number).receive(packet, now);
  if (slowest_lane_ == index) slowest_lane_.reset();
}

// Lanes take turns at being first to the port, and ranks start at different ones.
Time LaneGroup::transmit(Time now) {
  Time deadline = kNever;
  const size_t count = quiet_until_.size();
  size_t index = first_to_send_ < count ? first_to_send_ : first_to_send_ % count;
  for (size_t turn = 0; turn < count; ++turn, index = index + 1 < count ? index + 1 : 0) {
    deadline = std::min(deadline,
                        now < quiet_until_[index] ? quiet_until_[index] : transmit_on(index, now));
  }
  return deadline;
}

Time LaneGroup::transmit_on(size_t index, Time now) {
  LeafLane& lane = lanes_[index];
  const ChunkNumber before = lane.sent().next();
  const Time deadline = lane.transmit(now);
  // The loopback port always has room. If its lane took turns, the next would get most of them.
  if (lane.sent().next() != before && !lane.connection().route().is_loopback())
    first_to_send_ = index + 1;
  quiet_until_[index] = lane.is_blocked() ? Time{} : deadline;
  return deadline;
}

// Only a frame moves a lane's first unwritten chunk, and new collectives come behind it.
std::optional<Position> LaneGroup::first_unwritten() const {
  if (slowest_lane_) return lanes_[*slowest_lane_].first_unwritten();
  std::optional<Position> first;
  for (size_t index = 0; index < lanes_.size(); ++index) {
    const std::optional<Position> own = lanes_[index].first_unwritten();
    if (!own || (first && *own >= *first)) continue;
    first = own;
    slowest_lane_ = index;
  }
  return first;
}

std::optional<Position> LaneGroup::first_unstable() const {
  std::optional<Position> first;
  for (const LeafLane& lane : lanes_) first = earlier(first, lane.first_unstable());
  return first;
}

bool LaneGroup::has_lost_result() const {
  return std::ranges::any_of(lanes_,
                             [](const LeafLane& lane) { return lane.sent().has_lost_result(); });
}

}  // namespace weir
