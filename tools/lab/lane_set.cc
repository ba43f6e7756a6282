#include "tools/lab/lane_set.h"

namespace weir::lab {

bool parse_unchecked(ConstBytes frame, uint16_t udp_port, UncheckedFrame& parsed) {
  const auto ethernet = parse_ethernet(frame);
  if (!ethernet || ethernet->type != kEtherTypeIpv4) return false;
  const auto packet = parse_ipv4_packet(frame.subspan(ethernet->size()));
  const auto roce = packet && is_udp_to(*packet, udp_port) ? parse_roce(*packet) : std::nullopt;
  if (!roce || parse_header(roce->body, parsed.envelope.header)) return false;
  parsed.packet = *packet;
  parsed.queue_pair = roce->bth.destination;
  parsed.envelope.psn = roce->bth.psn;
  parsed.envelope.ack_request = roce->bth.ack_request;
  parsed.payload = roce->body.subspan(kHeaderBytes);
  return true;
}

void LaneSet::add(const PlayedLane::Place& place) {
  const size_t index = place_of(size_t{place.job} * load_.ranks + place.rank, place.lane);
  entries_.resize(std::max(entries_.size(), index + 1));
  entries_[index] = std::make_unique<Entry>(Entry{{load_, place, payloads_, ports_}});
  wake(*entries_[index]);
}

void LaneSet::receive(const UncheckedFrame& frame, Time now) {
  const Header& header = frame.envelope.header;
  const size_t member = member_of(frame.queue_pair);
  const size_t index = place_of(member, header.lane);
  Entry* const entry =
      member < load_.members() && index < entries_.size() ? entries_[index].get() : nullptr;
  if (entry == nullptr || entry->lane.epoch() != header.epoch)
    return ports_.counters().drop(Drop::kStale);
  if (entry->lane.is_sampled(header)) {
    if (!has_valid_icrc(frame.packet)) return ports_.counters().drop(Drop::kBadIcrc);
    ++tally_.checked;
    if (!entry->lane.is_right(header, frame.payload)) ++tally_.wrong;
  }
  ++ports_.counters().lane_frames;
  if (entry->lane.receive(frame.envelope, now)) ++tally_.results;
  wake(*entry);
}

void LaneSet::wake(Entry& entry) {
  if (!std::exchange(entry.is_ready, true)) ready_.push_growing(&entry);
}

void LaneSet::wake_expired(Time now) {
  deadline_ = kNever;
  for (const auto& entry : entries_) {
    if (!entry || entry->is_ready) continue;
    if (entry->deadline <= now) {
      wake(*entry);
    } else {
      deadline_ = std::min(deadline_, entry->deadline);
    }
  }
}

Time LaneSet::transmit(Time now) {
  if (now >= deadline_) wake_expired(now);
  for (size_t turns = ready_.size(); turns > 0 && ports_.has_room({}); --turns) {
    Entry* const entry = ready_.pop();
    entry->is_ready = entry->lane.transmit(now);
    if (entry->is_ready) ready_.push(entry);
    entry->deadline = entry->lane.deadline();
    deadline_ = std::min(deadline_, entry->deadline);
  }
  return !ready_.empty() && ports_.has_room({}) ? now : deadline_;
}

}  // namespace weir::lab
