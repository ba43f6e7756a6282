#include "host/collective/leaf_lane.h"

#include <bit>

namespace weir {
namespace {

// Short bursts reach the switch while they are in cache, and let other jobs have the port.
constexpr unsigned kBurstChunks = 16;

}  // namespace

LeafLane::LeafLane(const Plan& plan, uint16_t lane, const Route& parent,
                   CollectiveQueue& collectives, Ports& ports)
    : plan_(plan),
      lane_(lane),
      collectives_(collectives),
      ports_(ports),
      connection_(ports, parent, plan, lane),
      chunks_(std::bit_ceil(size_t{plan.window_chunks})),
      next_offset_(uint64_t{lane} * plan.payload_bytes) {}

void LeafLane::receive(const Message& message, Time now) {
  const Header& header = message.envelope.header;
  if (header.kind == Kind::kContribution || header.kind == Kind::kAnnounce) {
    return ports_.counters().drop(Drop::kMalformed);
  }
  connection_.take_acknowledgements(header, now);
  credit_ =
      std::max(credit_, std::min(credit_.nearest(header.credit), mark_ + plan_.window_chunks));

  if (header.kind == Kind::kRequest) take_request(header);
  const auto refusal = header.kind == Kind::kResult ? take_result(message) : std::nullopt;
  if (refusal) ports_.counters().drop(*refusal);
  if (!refusal || refusal == Drop::kDuplicate) connection_.acknowledge(message.envelope, now);
}

bool LeafLane::is_waiting(ChunkNumber number) const {
  return number >= mark_ && number < next_ && !chunks_[position(number)].has_result;
}

std::optional<Drop> LeafLane::take_result(const Message& message) {
  const Header& header = message.envelope.header;
  const ChunkNumber number = mark_.nearest(header.chunk);
  if (!is_waiting(number)) return number < next_ ? Drop::kDuplicate : Drop::kBeyondCredit;

  Chunk& chunk = chunk_at(number);
  OpenCollective& collective = collectives_[chunk.collective];
  if (header.collective != chunk.collective.wire() || header.signature != collective.signature ||
      header.contributors != plan_.ranks ||
      message.payload.size() != plan_.chunk_bytes(collective.signature, chunk.offset)) {
    return Drop::kMismatch;
  }
  copy_bytes(collective.output_at(chunk.offset), message.payload.bytes());
  chunk.has_result = true;
  --collective.chunks_left;
  while (mark_ < next_ && chunk_at(mark_).has_result) ++mark_;
  return {};
}

void LeafLane::take_request(const Header& header) {
  const ChunkNumber number = mark_.nearest(header.chunk);
  if (!is_waiting(number)) return;
  chunk_at(number).is_requested = true;
  has_requests_ = true;
}

Time LeafLane::transmit(Time now) {
  connection_.recover(now, [&](Item item) { resend(item, now); });
  if (has_requests_) send_requested(now);
  send_new_chunks(now);
  if (lane_ == 0) {
    announced_ = std::max(announced_, collectives_.first());
    for (; announced_ < collectives_.end() && connection_.can_send_header(); ++announced_) {
      announce(announced_, now);
    }
  }
  // The mark frees slots, which brings credit. It can wait for a ride unless credit has run out.
  const bool starved = next_ == credit_ && find_next_chunk();
  connection_.send_ack_if_due(header_for(Kind::kAck), starved && mark_told_ < mark_, now);
  if (starved) mark_told_ = mark_;
  return connection_.deadline();
}

void LeafLane::resend(Item item, Time now) {
  if (item.kind == Kind::kAnnounce) {
    const CollectiveNumber collective(item.number);
    if (collective >= collectives_.first()) announce(collective, now);
  } else if (is_waiting(ChunkNumber(item.number))) {
    send_chunk(ChunkNumber(item.number), now);
    ++ports_.counters().retransmits;
  }
}

void LeafLane::send_requested(Time now) {
  for (ChunkNumber number = mark_; number < next_; ++number) {
    if (!chunk_at(number).is_requested || !is_waiting(number)) continue;
    if (!connection_.can_send_chunk()) return;
    chunk_at(number).is_requested = false;
    send_chunk(number, now);
    ++ports_.counters().retransmits;
  }
  has_requests_ = false;
}

void LeafLane::send_new_chunks(Time now) {
  has_more_ = false;
  for (unsigned sent = 0; next_ < credit_ && find_next_chunk(); ++sent) {
    const OpenCollective& collective = collectives_[next_collective_];
    const uint64_t end = next_offset_ + plan_.chunk_bytes(collective.signature, next_offset_);
    if (!collective.has_input_up_to(end, collectives_.staged)) return;
    if (!connection_.can_send_chunk()) return;
    has_more_ = sent == kBurstChunks;
    if (has_more_) return;

    chunk_at(next_) = {next_collective_, next_offset_};
    send_chunk(std::exchange(next_, next_ + 1), now);
    next_offset_ += uint64_t{plan_.lanes} * plan_.payload_bytes;
    announced_ = std::max(announced_, next_collective_ + 1);
  }
}

// Moves past the collectives of which this lane has sent its share. False if none is left.
bool LeafLane::find_next_chunk() {
  for (; next_collective_ < collectives_.end(); ++next_collective_) {
    const bool is_open = next_collective_ >= collectives_.first();
    if (is_open &&
        (next_offset_ == 0 || next_offset_ < collectives_[next_collective_].signature.bytes())) {
      return true;
    }
    next_offset_ = uint64_t{lane_} * plan_.payload_bytes;
  }
  return false;
}

void LeafLane::send_chunk(ChunkNumber number, Time now) {
  const Chunk& chunk = chunk_at(number);
  const OpenCollective& collective = collectives_[chunk.collective];
  Header header = header_for(Kind::kContribution);
  header.chunk = number.wire();
  header.collective = chunk.collective.wire();
  header.signature = collective.signature;
  header.contributors = 1;
  const ConstBytes payload(collective.input_at(chunk.offset),
                           plan_.chunk_bytes(collective.signature, chunk.offset));
  connection_.send(header, number.index(), now, payload);
  mark_told_ = mark_;
}

void LeafLane::announce(CollectiveNumber collective, Time now) {
  Header header = header_for(Kind::kAnnounce);
  header.collective = collective.wire();
  header.signature = collectives_[collective].signature;
  connection_.send(header, collective.index(), now);
  mark_told_ = mark_;
}

Header LeafLane::header_for(Kind kind) const {
  return {.kind = kind, .chunk = next_.wire(), .mark = mark_.wire()};
}

uint64_t LeafLane::delivered_bytes(CollectiveNumber collective) const {
  const Chunk pending =
      mark_ < next_ ? chunks_[position(mark_)] : Chunk{next_collective_, next_offset_};
  if (pending.collective == collective) return pending.offset;
  return pending.collective > collective ? UINT64_MAX : 0;
}

}  // namespace weir
