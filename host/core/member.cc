#include "host/core/member.h"

namespace weir {

Member::Member(control::Join join, Token token, Time join_deadline, Uplink& uplink, Ports& ports)
    : uplink_(uplink),
      ports_(ports),
      membership_(std::move(join), token, uplink, ports),
      next_timeout_(join_deadline) {}

void Member::post(const Collective& collective, Time now) {
  check(can_post(), "a member can take a post");
  const Time deadline = saturating_add(now, collective.timeout);
  collectives_.push(
      {collective, deadline, membership_.offer().value().plan.chunks_of(collective.signature)});
  next_timeout_ = std::min(next_timeout_, deadline);
}

uint64_t Member::delivered_bytes() const {
  if (lanes_.empty() || collectives_.first() == collectives_.end()) return 0;
  uint64_t bytes = collectives_[collectives_.first()].signature.bytes();
  for (const LeafLane& lane : lanes_) {
    bytes = std::min(bytes, lane.delivered_bytes(collectives_.first()));
  }
  return bytes;
}

const Failure* Member::failure() const {
  const auto& failure = membership_.failure();
  return has_stopped_ && failure ? &*failure : nullptr;
}

void Member::close(Departure departure) {
  stop(departure);
  is_closed_ = true;
}

void Member::stop(Departure departure, CollectiveNumber late) {
  has_stopped_ = true;
  lanes_.clear();
  membership_.leave({departure, completed(), static_cast<uint64_t>(late.index())});
}

void Member::open_lanes() {
  const auto& offer = membership_.offer();
  if (!lanes_.empty() || !offer) return;
  Route parent = uplink_.route;
  parent.queue_pair = offer->queue_pair;
  for (uint16_t lane = 0; lane < offer->plan.lanes; ++lane) {
    lanes_.emplace_back(offer->plan, lane, parent, collectives_, ports_);
  }
}

void Member::receive(const Message& message, Time now) {
  const Header& header = message.envelope.header;
  const auto& offer = membership_.offer();
  if (has_stopped_ || !offer || header.epoch != offer->plan.epoch) {
    return ports_.counters().drop(Drop::kStale);
  }
  if (header.lane >= offer->plan.lanes) return ports_.counters().drop(Drop::kMalformed);
  membership_.note_running();
  open_lanes();
  lanes_[header.lane].receive(message, now);
  collectives_.retire_finished();
}

Time Member::transmit(Time now) {
  if (!has_stopped_) stop_if_doomed();
  if (!has_stopped_ && now >= next_timeout_) check_timeouts(now);
  const Time next_message = membership_.transmit(now);
  if (membership_.is_over()) stop(Departure::kFinished);
  if (has_stopped_) return next_message;

  Time deadline = std::min(next_message, next_timeout_);
  if (has_started()) open_lanes();
  for (LeafLane& lane : lanes_) {
    deadline = std::min(deadline, lane.transmit(now));
    if (lane.has_more()) deadline = now;
  }
  return deadline;
}

// The collectives before the first failed one run to their end.
void Member::stop_if_doomed() {
  const auto& failure = membership_.failure();
  if (failure && completed() >= failure->first_collective) stop(Departure::kFinished);
}

// The controller knows who is missing, so the error is the one that it answers with.
void Member::check_timeouts(Time now) {
  if (!has_started()) return stop(Departure::kTimedOut);
  next_timeout_ = kNever;
  for (CollectiveNumber number = collectives_.first(); number < collectives_.end(); ++number) {
    const Time deadline = collectives_[number].deadline;
    if (now >= deadline) return stop(Departure::kTimedOut, number);
    next_timeout_ = std::min(next_timeout_, deadline);
  }
}

}  // namespace weir
