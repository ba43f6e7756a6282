#include "host/collective/leaf_lane.h"

#include <bit>

namespace weir {
namespace {

// Short bursts reach the root while they are in cache, and let other lanes have the port.
constexpr unsigned kBurstChunks = 16;

bool has_right_contributors(const Header& header, uint16_t ranks) {
  const Signature& signature = header.signature;
  if (!signature.reduces())
    return header.contributors == (signature.copies() ? 1 : 0) && !header.is_left_out;
  const int least = signature.tolerance > 0 ? 1 : ranks;
  return header.contributors >= least &&
         header.contributors <= ranks - (header.is_left_out ? 1 : 0);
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

void LeafLane::add(CollectiveNumber collective) {
  visits_[visit_count_++ % visits_.size()] = {
      collective, plan_.budget_on_lane(collectives_[collective].signature, lane_)};
}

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
  if (!is_result_for(chunk, role, message)) return Drop::kMismatch;
  if (header.is_left_out) {
    spend_budget_on(chunk);
    if (collective.forgiven != nullptr) {
      collective.forgiven[chunk.index / 8] |= static_cast<uint8_t>(1U << (chunk.index % 8));
    }
  }
  if (role.output) {
    copy_bytes(collective.staging ? collective.staging->at(chunk.index * plan_.payload_bytes)
                                  : collective.output + *role.output,
               message.payload.bytes());
  }
  chunk.has_result = true;
  --awaited_results_;
  --collective.chunks_left;
  while (mark_ < next_ && chunk_at(mark_).has_result) ++mark_;
  return {};
}

// A root that has forgiven a chunk unasked cannot know that its result is declined.
bool LeafLane::is_result_for(const Chunk& chunk, const ChunkRole& role,
                             const Message& message) const {
  const Header& header = message.envelope.header;
  const CollectiveNumber collective = collective_of(chunk.visit);
  const size_t size = message.payload.size();
  return header.collective == collective.wire() &&
         header.signature == collectives_[collective].signature &&
         has_right_contributors(header, plan_.ranks) &&
         (size == role.bytes || (size == 0 && !role.output));
}

bool LeafLane::spend_budget_on(Chunk& chunk) {
  uint64_t& budget = budget_of(chunk.visit);
  if (!std::exchange(chunk.is_forgivable, false) || budget == 0) return false;
  --budget;
  return true;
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
    return;
  }
  const ChunkNumber number(item.number);
  if (!is_waiting(number)) return;
  if (item.kind == Kind::kLost || spend_budget_on(chunk_at(number)))
    return report_loss(number, now);
  chunk_at(number).is_requested = has_requests_ = true;
}

void LeafLane::send_requested(Time now) {
  for (ChunkNumber number = mark_; number < next_; ++number) {
    if (!chunk_at(number).is_requested || !is_waiting(number)) continue;
    if (!connection_.can_send_chunk(now)) return;
    chunk_at(number).is_requested = chunk_at(number).is_forgivable = false;
    ports_.counters().resend(send_chunk(number, now));
  }
  has_requests_ = false;
}

// True if it stopped at its burst's end, with more that it could send now.
bool LeafLane::send_new_chunks(Time now) {
  for (unsigned sent = 0; next_ < credit_ && unsent_.visit < visit_count_; ++sent) {
    const OpenCollective& collective = collectives_[collective_of(unsent_.visit)];
    const uint64_t end = (unsent_.index + 1) * plan_.payload_bytes;
    if (collective.staging && collective.staging->start + end > collectives_.staged) return false;
    unsent_.is_forgivable = budget_of(unsent_.visit) > 0;
    if (!connection_.can_send_chunk(now, unsent_.is_forgivable, awaited_results_)) return false;
    if (sent == kBurstChunks) return true;

    chunk_at(next_) = unsent_;
    ++awaited_results_;
    send_chunk(std::exchange(next_, next_ + 1), now);
    announced_ = std::max(announced_, unsent_.visit + 1);
    unsent_.index += plan_.lanes;
    if (unsent_.index >= collective.cut.chunks()) unsent_ = {unsent_.visit + 1, lane_};
  }
  return false;
}

// Returns the payload's size.
size_t LeafLane::send_chunk(ChunkNumber number, Time now) {
  const Chunk& chunk = chunk_at(number);
  const OpenCollective& collective = collectives_[collective_of(chunk.visit)];
  const ChunkRole role = collective.cut.role(chunk.index, rank_);
  Header header = header_for(Kind::kContribution, chunk.visit);
  header.chunk = number.wire();
  header.declines_result = !role.output;
  header.is_forgivable = chunk.is_forgivable;
  ConstBytes payload;
  if (role.input) {
    header.contributors = 1;
    payload = {collective.staging ? collective.staging->at(chunk.index * plan_.payload_bytes)
                                  : collective.input + *role.input,
               role.bytes};
  }
  connection_.send(header, number.index(), now, payload);
  mark_told_ = mark_;
  return payload.size();
}

void LeafLane::report_loss(ChunkNumber number, Time now) {
  const Chunk& chunk = chunk_at(number);
  Header header = header_for(Kind::kLost, chunk.visit);
  header.chunk = number.wire();
  header.declines_result =
      !collectives_[collective_of(chunk.visit)].cut.role(chunk.index, rank_).output;
  connection_.send(header, number.index(), now);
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
