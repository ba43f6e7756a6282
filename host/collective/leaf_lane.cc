#include "host/collective/leaf_lane.h"

#include <bit>

namespace weir {
namespace {

// Short bursts reach the root while they are in cache, and let other lanes have the port.
constexpr unsigned kBurstChunks = 16;

uint16_t contributors_to(const Signature& signature, uint16_t ranks) {
  if (signature.reduces()) return ranks;
  return signature.copies() ? 1 : 0;
}

}  // namespace

LeafLane::LeafLane(const Plan& plan, uint16_t lane, Rank rank, const Route& parent,
                   CollectiveQueue& collectives, Ports& ports)
    : plan_(plan),
      lane_(lane),
      rank_(rank),
      collectives_(collectives),
      ports_(ports),
      connection_(ports, parent, plan, lane, rank),
      chunks_(std::bit_ceil(size_t{plan.window_chunks})),
      unsent_{.index = lane} {}

void LeafLane::receive(const Message& message, Time now) {
  const Header& header = message.envelope.header;
  if (header.kind != Kind::kResult && (header.kind < Kind::kRequest || header.kind > Kind::kAck)) {
    return ports_.counters().drop(Drop::kMalformed);
  }
  connection_.take_acknowledgements(header, now);
  credit_ =
      std::max(credit_, std::min(credit_.nearest(header.credit), mark_ + plan_.window_chunks));

  if (header.kind == Kind::kRequest) take_request(header);
  const auto refusal = header.kind == Kind::kResult ? take_result(message) : std::nullopt;
  if (refusal) ports_.counters().drop(*refusal);
  if (!refusal || refusal == Drop::kDuplicate || refusal == Drop::kStale) {
    connection_.acknowledge(message.envelope, now);
  }
}

bool LeafLane::is_open(Visit visit) const {
  return !has_stopped_ && visit + visits_.size() >= visit_count_ &&
         collective_of(visit) >= collectives_.first();
}

bool LeafLane::is_waiting(ChunkNumber number) const {
  return !has_stopped_ && number >= mark_ && number < next_ &&
         !chunks_[position(number)].has_result;
}

std::optional<Drop> LeafLane::take_result(const Message& message) {
  if (has_stopped_) return Drop::kStale;
  const Header& header = message.envelope.header;
  const ChunkNumber number = mark_.nearest(header.chunk);
  if (!is_waiting(number)) return number < next_ ? Drop::kDuplicate : Drop::kBeyondCredit;

  Chunk& chunk = chunk_at(number);
  OpenCollective& collective = collectives_[collective_of(chunk.visit)];
  const ChunkRole role = collective.cut.role(chunk.index, rank_);
  if (header.collective != collective_of(chunk.visit).wire() ||
      header.signature != collective.signature ||
      header.contributors != contributors_to(collective.signature, plan_.ranks) ||
      message.payload.size() != (role.output ? role.bytes : 0)) {
    return Drop::kMismatch;
  }
  if (role.output) {
    copy_bytes(collective.staging ? collective.staging->at(chunk.index * plan_.payload_bytes)
                                  : collective.output + *role.output,
               message.payload.bytes());
  }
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
  const bool has_more = !has_stopped_ && send_new_chunks(now);
  // A switch hears of all its lanes' demand on the first.
  if (!has_stopped_ && (lane_ == 0 || !plan_.is_in_switch())) {
    for (; announced_ < visit_count_ && connection_.can_send_header(); ++announced_) {
      announce(announced_, now);
    }
  }
  // The mark frees slots, which brings credit. It can wait for a ride unless credit has run out.
  const bool starved = next_ == credit_ && unsent_.visit < visit_count_;
  connection_.send_ack_if_due(header_for(Kind::kAck), starved && mark_told_ < mark_, now);
  if (starved) mark_told_ = mark_;
  return has_more ? now : connection_.deadline();
}

void LeafLane::resend(Item item, Time now) {
  if (item.kind == Kind::kAnnounce) {
    const auto visit = static_cast<Visit>(item.number);
    if (is_open(visit)) announce(visit, now);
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

// True if it stopped at its burst's end, with more that it could send now.
bool LeafLane::send_new_chunks(Time now) {
  for (unsigned sent = 0; next_ < credit_ && unsent_.visit < visit_count_; ++sent) {
    const OpenCollective& collective = collectives_[collective_of(unsent_.visit)];
    const uint64_t end = (unsent_.index + 1) * plan_.payload_bytes;
    if (collective.staging && collective.staging->start + end > collectives_.staged) return false;
    if (!connection_.can_send_chunk()) return false;
    if (sent == kBurstChunks) return true;

    chunk_at(next_) = unsent_;
    send_chunk(std::exchange(next_, next_ + 1), now);
    announced_ = std::max(announced_, unsent_.visit + 1);
    unsent_.index += plan_.lanes;
    if (unsent_.index >= collective.cut.chunks()) unsent_ = {unsent_.visit + 1, lane_};
  }
  return false;
}

void LeafLane::send_chunk(ChunkNumber number, Time now) {
  const Chunk& chunk = chunk_at(number);
  const OpenCollective& collective = collectives_[collective_of(chunk.visit)];
  const ChunkRole role = collective.cut.role(chunk.index, rank_);
  Header header = header_for(Kind::kContribution, chunk.visit);
  header.chunk = number.wire();
  header.declines_result = !role.output;
  ConstBytes payload;
  if (role.input) {
    header.contributors = 1;
    payload = {collective.staging ? collective.staging->at(chunk.index * plan_.payload_bytes)
                                  : collective.input + *role.input,
               role.bytes};
  }
  connection_.send(header, number.index(), now, payload);
  mark_told_ = mark_;
}

void LeafLane::announce(Visit visit, Time now) {
  connection_.send(header_for(Kind::kAnnounce, visit), static_cast<int64_t>(visit), now);
  mark_told_ = mark_;
}

Header LeafLane::header_for(Kind kind) const {
  return {.kind = kind, .chunk = next_.wire(), .mark = mark_.wire()};
}

Header LeafLane::header_for(Kind kind, Visit visit) const {
  const CollectiveNumber collective = collective_of(visit);
  Header header = header_for(kind);
  header.credit = static_cast<uint32_t>(static_cast<uint64_t>(collective.index()) - visit);
  header.collective = collective.wire();
  header.signature = collectives_[collective].signature;
  return header;
}

uint64_t LeafLane::delivered_chunks(CollectiveNumber collective) const {
  const Chunk& pending = mark_ < next_ ? chunks_[position(mark_)] : unsent_;
  const bool is_in_it = pending.visit < visit_count_ && collective_of(pending.visit) == collective;
  return is_in_it ? pending.index : UINT64_MAX;
}

}  // namespace weir
