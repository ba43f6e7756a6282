#include "common/aggregate/aggregator.h"

#include <algorithm>

namespace weir {

Aggregator::Aggregator(const Plan& plan, std::span<const Route> children,
                       std::vector<std::unique_ptr<SlotAccount>> accounts, Ports& ports)
    : plan_(plan), ports_(ports), agreement_(plan.ranks) {
  for (uint16_t lane = 0; lane < plan.lanes; ++lane) {
    lanes_.emplace_back(plan, lane, children, std::move(accounts[lane]), ports);
  }
}

void Aggregator::receive(Rank child, Message& message, Time now) {
  const Header& header = message.envelope.header;
  if (!is_well_formed(message)) return ports_.counters().drop(Drop::kMalformed);

  // A contribution on lane 0 doubles as an announcement, so a small collective is one packet.
  if (header.lane == 0 && header.kind != Kind::kAck) {
    if (!agreement_.announce(child, header.collective, header.signature)) {
      return ports_.counters().drop(Drop::kBeyondCredit);
    }
    while (const auto signature = agreement_.take_agreed()) {
      for (RootLane& lane : lanes_) lane.add_demand(*signature);
    }
  }
  lanes_[header.lane].receive(child, message, now);
}

bool Aggregator::is_well_formed(const Message& message) const {
  const Header& header = message.envelope.header;
  const size_t size = message.payload.size();
  if (header.lane >= plan_.lanes) return false;
  if (header.kind == Kind::kAck) return true;
  if (header.kind == Kind::kAnnounce) return header.lane == 0;
  if (header.kind != Kind::kContribution) return false;
  const uint64_t bytes = header.signature.bytes();
  const uint64_t last_offset = (plan_.chunks_of(header.signature) - 1) * plan_.payload_bytes;
  return size == bytes - last_offset || (size == plan_.payload_bytes && last_offset > 0);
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
