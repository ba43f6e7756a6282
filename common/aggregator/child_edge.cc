#include "common/aggregator/child_edge.h"

namespace weir {

ChildEdge::ChildEdge(const Plan& plan, uint16_t lane, Rank child, const Route& route,
                     Window& window, const ResultLog& results, GroupKey* group_key, Ports& ports)
    : window_(window),
      results_(results),
      group_key_(route.is_sealed() ? group_key : nullptr),
      ports_(ports),
      child_(child),
      most_empty_chunks_(plan.most_empty_chunks()),
      connection_(ports, route, plan, lane) {}

bool ChildEdge::advance_watermark(uint32_t wire_watermark) {
  const ChunkNumber watermark = watermark_.nearest(wire_watermark);
  if (watermark > window_.results_end()) return false;
  watermark_ = std::max(watermark_, watermark);
  return true;
}

ChunkNumber ChildEdge::await(uint32_t wire_watermark) {
  return awaited_ = std::clamp(watermark_.nearest(wire_watermark), awaited_, watermark_);
}

bool ChildEdge::transmit(ChunkNumber stable, Time now) {
  stable_ = stable;
  connection_.recover(now, [&](Item item) { resend(item, now); });
  if (is_owed_requests_) send_requests(now);
  send_new_results(now);
  if (needs_credit_frame() && connection_.can_send_header()) send_bare(Kind::kCredit, {}, now);
  connection_.send_ack_if_due(header_for(Kind::kAck, {}), false, now);
  return results_sent_ == results_.end() && !connection_.has_lost();
}

// Credit rides on results, and gets a frame of its own only if the child has none for what is next.
bool ChildEdge::needs_credit_frame() const {
  const bool needs_credit =
      credit_told_ < window_.credit() &&
      (credit_told_ < window_.demand() || credit_told_ == window_.stable_watermark());
  return needs_credit || stable_told_ < std::min(stable_, awaited_) || !knows_generation_;
}

[[gnu::noinline]] void ChildEdge::resend(Item item, Time now) {
  const ChunkNumber chunk(item.number);
  if (item.kind == Kind::kResult && chunk >= watermark_) {
    send_result(chunk, 0, now);
    const Slot& slot = window_.slot(chunk);
    connection_.note_resent(slot.is_declined_by(child_) ? 0 : slot.chunk_bytes(), now);
  } else if (item.kind == Kind::kRequest && window_.contains(chunk) &&
             window_.slot(chunk).awaits(child_)) {
    send_bare(Kind::kRequest, chunk, now);
  } else {
    // The lost frame may have been the only one with the latest credit.
    credit_told_ = window_.stable_watermark();
    stable_told_ = {};
    knows_generation_ = window_.generation() == 0;
  }
}

void ChildEdge::send_requests(Time now) {
  for (ChunkNumber chunk = window_.stable_watermark(); chunk < window_.credit(); ++chunk) {
    if (!window_.slot(chunk).must_ask(child_)) continue;
    if (!connection_.can_send_header()) return;
    window_.slot(chunk).note_asked(child_);
    send_bare(Kind::kRequest, chunk, now);
  }
  is_owed_requests_ = false;
}

void ChildEdge::send_new_results(Time now) {
  while (results_sent_ < results_.end() && connection_.can_send_chunk(now)) {
    const ChunkNumber chunk = results_[results_sent_++].chunk;
    if (chunk < watermark_) continue;
    if (!send_followers(send_result(chunk, take_empty_chunks_after(chunk), now), now)) return;
  }
}

// The next result to send, if its header is that of the one before.
const ResultLog::Entry* ChildEdge::next_with_same_header() const {
  if (results_sent_ == results_.end()) return nullptr;
  const ResultLog::Entry& next = results_[results_sent_];
  return next.has_previous_header && next.chunk >= watermark_ ? &next : nullptr;
}

bool ChildEdge::declines(const ResultLog::Entry& result) const {
  return result.is_declined_by_any && window_.slot(result.chunk).is_declined_by(child_);
}

// Takes the results that follow this chunk's without a payload, and returns their number.
uint8_t ChildEdge::take_empty_chunks_after(ChunkNumber chunk) {
  uint8_t count = 0;
  for (; count < most_empty_chunks_; ++count, ++results_sent_) {
    const ResultLog::Entry* const next = next_with_same_header();
    if (next == nullptr || !declines(*next) || next->chunk != ++chunk) break;
  }
  return count;
}

// Sends the next results as one run, while they are like the first. False if it ran out of room.
[[gnu::flatten]] bool ChildEdge::send_followers(const Envelope& first, Time now) {
  const ResultLog::Entry* next = next_with_same_header();
  if (next == nullptr || next->payload == nullptr || declines(*next) ||
      !connection_.can_run_after(first))
    return true;
  Connection::Run run(connection_, first, next->payload->size());
  while (next != nullptr && next->payload != nullptr &&
         next->payload->size() == run.payload_bytes()) {
    if (!run.can_send_chunk()) return false;
    ++results_sent_;
    const ResultLog::Entry& result = *std::exchange(next, next_with_same_header());
    // A frame that empty chunks follow may stand for them, so it takes the general path.
    if (next != nullptr && declines(*next)) {
      --results_sent_;
      break;
    }
    run.send(result.chunk, *result.payload, now);
  }
  return true;
}

[[gnu::flatten]] Envelope ChildEdge::send_result(ChunkNumber chunk, uint8_t empty_chunks,
                                                 Time now) {
  Slot& slot = window_.slot(chunk);
  Envelope envelope{.header = header_for(Kind::kResult, chunk)};
  Header& header = envelope.header;
  header.collective = slot.collective();
  header.signature = slot.signature();
  header.contributors = slot.contributors();
  header.is_left_out = slot.has_left_out(child_);
  header.omission = slot.omission();
  header.replay_state = slot.replay_state();
  header.empty_chunks = empty_chunks;
  if (slot.is_declined_by(child_) || slot.payload() == nullptr) {
    connection_.send(envelope, chunk.index(), now);
  } else {
    if (group_key_ != nullptr) group_key_->seal_once(slot.result(), ports_.buffers());
    connection_.send(envelope, chunk.index(), now, slot.result());
  }
  note_told();
  return envelope;
}

void ChildEdge::send_bare(Kind kind, ChunkNumber chunk, Time now) {
  connection_.send(header_for(kind, chunk), chunk.index(), now);
  note_told();
}

Header ChildEdge::header_for(Kind kind, ChunkNumber chunk) const {
  return {.kind = kind,
          .chunk = chunk.wire(),
          .credit = window_.credit().wire(),
          .watermark = stable_.wire(),
          .generation = window_.generation()};
}

void ChildEdge::note_told() {
  credit_told_ = window_.credit();
  stable_told_ = stable_;
  knows_generation_ = true;
}

}  // namespace weir
