#include "host/collective/leaf.h"

namespace weir {

Leaf::Leaf(const Plan& plan, Rank rank, std::span<const LaneParent> parents,
           CollectiveQueue& collectives, Holdings& holdings, Ports& ports)
    : plan_(plan),
      rank_(rank),
      collectives_(collectives),
      holdings_(holdings),
      ports_(ports),
      striped_(plan.start.collective),
      first_to_send_(rank),
      quiet_until_(plan.lanes) {
  holdings.settle_before(plan.start, collectives, rank);
  collectives.replay_from(plan.start);
  for (uint16_t lane = 0; lane < plan.lanes; ++lane) {
    lanes_.emplace_back(plan, lane, rank, parents[lane], collectives, holdings, ports);
  }
}

// In a replay, finished collectives count among the open ones that an aggregator has room for.
void Leaf::stripe_new_collectives() {
  const CollectiveNumber end =
      std::min(collectives_.end(), collectives_.unanswered() + kMaxOpenCollectives);
  for (; striped_ < end && lanes_.front().can_take(striped_); ++striped_) {
    const Cut& cut = collectives_[striped_].cut;
    const Stripe stripe = plan_.stripe_of(cut);
    if (stripe.first_lane != 0) lanes_.front().herald(striped_);
    quiet_until_.front() = {};
    Position first = first_unstriped();
    for (const uint64_t last = std::min(cut.chunks(), first.chunk + stripe.lanes);
         first.chunk < last; ++first.chunk) {
      lanes_[stripe.lane_of(first.chunk)].add(first);
      quiet_until_[stripe.lane_of(first.chunk)] = {};
    }
  }
}

void Leaf::prepare_to_leave() {
  for (LeafLane& lane : lanes_) lane.prepare_to_leave();
  std::ranges::fill(quiet_until_, Time{});
}

void Leaf::receive(Message& message, Time now) {
  const uint16_t number = message.envelope.header.lane;
  if (number >= lanes_.size()) return ports_.counters().drop(Drop::kMalformed);
  LeafLane& lane = lanes_[number];
  if (message.reply_route.remote.ip != lane.connection().route().remote.ip) {
    return ports_.counters().drop(Drop::kStale);
  }
  lane.receive(message, now);
  quiet_until_[number] = {};
  if (slowest_lane_ == number) slowest_lane_.reset();
}

// Lanes take turns at being first to the port, and ranks start at different ones.
Time Leaf::transmit(Time now) {
  stripe_new_collectives();
  if (const Position horizon{holdings_.horizon()};
      !holdings_.is_empty() && first_unstable() >= horizon) {
    holdings_.settle_before(horizon, collectives_, rank_);
  }
  if (lanes_.size() == 1) return lanes_.front().transmit(now);
  Time deadline = kNever;
  size_t index = first_to_send_ % quiet_until_.size();
  for (size_t turn = 0; turn < quiet_until_.size();
       ++turn, index = index + 1 < quiet_until_.size() ? index + 1 : 0) {
    deadline = std::min(deadline,
                        now < quiet_until_[index] ? quiet_until_[index] : transmit_on(index, now));
  }
  return deadline;
}

Time Leaf::transmit_on(size_t index, Time now) {
  LeafLane& lane = lanes_[index];
  const ChunkNumber before = lane.sent().next();
  const Time deadline = lane.transmit(now);
  if (lane.sent().next() != before) first_to_send_ = index + 1;
  quiet_until_[index] = lane.is_blocked() ? Time{} : deadline;
  return deadline;
}

// Only a frame moves a lane's first unwritten chunk, and new collectives come behind it.
Position Leaf::first_unwritten() const {
  Position first = first_unstriped();
  if (slowest_lane_) return lanes_[*slowest_lane_].first_unwritten().value_or(first);
  for (size_t index = 0; index < lanes_.size(); ++index) {
    const std::optional<Position> own = lanes_[index].first_unwritten();
    if (!own || *own >= first) continue;
    first = *own;
    slowest_lane_ = index;
  }
  return first;
}

Position Leaf::first_unstable() const {
  Position first = first_unstriped();
  for (const LeafLane& lane : lanes_)
    first = std::min(first, lane.first_unstable().value_or(first));
  return first;
}

void Leaf::hand_over() {
  std::vector<Position> frontier;
  for (LeafLane& lane : lanes_) {
    lane.sent().hand_over();
    frontier.push_back(lane.first_unstable().value_or(first_unstriped()));
  }
  holdings_.close_epoch(plan_, std::move(frontier), collectives_.end());
}

bool Leaf::has_lost_result() const {
  return std::ranges::any_of(lanes_,
                             [](const LeafLane& lane) { return lane.sent().has_lost_result(); });
}

}  // namespace weir
