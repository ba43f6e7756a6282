#include "common/aggregate/aggregator.h"

#include <algorithm>

namespace weir {

Aggregator::Aggregator(const Plan& plan, uint16_t first_lane, std::span<const Route> children,
                       std::vector<std::unique_ptr<SlotAccount>> accounts, Ports& ports)
    : plan_(plan), first_lane_(first_lane), ports_(ports), agreement_(plan.ranks) {
  for (auto& account : accounts) {
    lanes_.emplace_back(plan, first_lane + lanes_.size(), children, std::move(account), ports);
  }
}

void Aggregator::receive(Rank child, Message& message, Time now) {
  const Header& header = message.envelope.header;
  if (!is_well_formed(message)) return ports_.counters().drop(Drop::kMalformed);

  // A contribution doubles as an announcement, so a small collective is one packet.
  if (header.lane == first_lane_ && header.kind != Kind::kAck) {
    const uint32_t skipped = first_lane_ == 0 ? 0 : header.credit;
    if (!agreement_.announce(child, header.collective - skipped, header.signature)) {
      return ports_.counters().drop(Drop::kBeyondCredit);
    }
    while (const auto signature = agreement_.take_agreed()) {
      for (RootLane& lane : lanes_) lane.add_demand(*signature);
    }
  }
  lanes_[header.lane - first_lane_].receive(child, message, now);
}

bool Aggregator::is_well_formed(const Message& message) const {
  const Header& header = message.envelope.header;
  const size_t size = message.payload.size();
  const Signature& signature = header.signature;
  if (header.lane < first_lane_ || header.lane >= first_lane_ + lanes_.size()) return false;
  if (header.kind == Kind::kAck) return true;
  if (header.kind == Kind::kAnnounce) return header.lane == first_lane_;
  if (header.kind == Kind::kLost) return signature.tolerance > 0;
  if (header.kind != Kind::kContribution) return false;
  if (header.contributors == 0) return size == 0 && !signature.reduces();
  return header.contributors == 1 && plan_.cut(signature).has_chunk_of(size);
}

Time Aggregator::transmit(Time now) {
  Time deadline = kNever;
  for (RootLane& lane : lanes_) deadline = std::min(deadline, lane.transmit(now));
  return deadline;
}

bool Aggregator::is_blocked() const { return std::ranges::any_of(lanes_, &RootLane::is_blocked); }

void Aggregator::retire(Rank child) {
  for (RootLane& lane : lanes_) lane.retire(child);
}

Holdup Aggregator::holdup(CollectiveNumber collective) const {
  std::vector<Rank> missing = agreement_.missing(collective);
  if (!missing.empty()) return {std::move(missing), false};
  return {laggards(), true};
}

Holdup Aggregator::holdup() const {
  return agreement_.is_pending() ? holdup(agreement_.agreed()) : Holdup{laggards(), true};
}

std::vector<Rank> Aggregator::laggards() const {
  std::vector<Rank> ranks;
  for (const RootLane& lane : lanes_) {
    if (ranks.empty()) ranks = lane.laggards();
  }
  return ranks;
}

int64_t Aggregator::chunks_granted() const {
  int64_t chunks = 0;
  for (const RootLane& lane : lanes_)
    chunks += lane.window().credit() - lane.window().stable_mark();
  return chunks;
}

}  // namespace weir
