#include "common/aggregator/parent_edge.h"

#include "common/wire/rx_run.h"

namespace weir {

ParentEdge::ParentEdge(const Plan& plan, uint16_t lane, const Route& parent, Window& window,
                       Ports& ports)
    : span_chunks_(plan.span_chunks()),
      may_be_forgiven_(plan.upper_hops > 0),
      most_empty_chunks_(plan.most_empty_chunks()),
      window_(window),
      counters_(ports.counters()),
      connection_(ports, parent, plan, lane) {}

bool ParentEdge::can_announce() const {
  const int64_t oldest = calls_made_ - kMaxOpenCollectives;
  return oldest < 0 || (oldest < calls_told_ &&
                        !connection_.is_announcing(
                            calls_[static_cast<size_t>(oldest % kMaxOpenCollectives)].collective));
}

void ParentEdge::announce(const Agreed& call) {
  calls_.resize(kMaxOpenCollectives);
  calls_[static_cast<size_t>(calls_made_++ % kMaxOpenCollectives)] = call;
}

// The parent takes the gaps before a forgivable sum for losses. So a sum that has overtaken
// another's, which still waits for a child, is not forgivable.
void ParentEdge::note_filled(ChunkNumber chunk) {
  if (!may_be_forgiven_ || !window_.slot(chunk).is_forgivable())
    return unsent_.push_growing({chunk});
  filled_end_ = std::max(filled_end_, window_.stable_watermark());
  while (filled_end_ < chunk && window_.slot(filled_end_).is_filled()) ++filled_end_;
  unsent_.push_growing({chunk, filled_end_ >= chunk});
}

bool ParentEdge::is_waiting(ChunkNumber chunk) const {
  return window_.contains(chunk) && window_.slot(chunk).awaits_parent();
}

void ParentEdge::receive(RxPacket& packet, Time now, const Publish& publish) {
  const Header& header = packet.envelope.header;
  if (connection_.open(packet) != Connection::Arrival::kOpen) return;
  connection_.take_acknowledgements(header, now);
  const ChunkNumber own_watermark = window_.stable_watermark();
  stable_watermark_ =
      std::clamp(own_watermark.nearest(header.watermark), stable_watermark_, own_watermark);
  take_credit(header);

  const ChunkNumber chunk = own_watermark.nearest(header.chunk);
  if (header.kind == Kind::kRequest && is_waiting(chunk)) unsent_.push_growing({chunk});
  const bool is_result = header.kind == Kind::kResult;
  if (take_chunks(
          packet, counters_,
          [&] { return is_result ? take_result(packet, publish) : std::nullopt; },
          [](Drop drop) { return drop != Drop::kDuplicate; }))
    connection_.acknowledge(packet.envelope, now);
}

std::optional<Drop> ParentEdge::take_result(RxPacket& packet, const Publish& publish) {
  const Header& header = packet.envelope.header;
  const ChunkNumber chunk = window_.stable_watermark().nearest(header.chunk);
  if (chunk < window_.stable_watermark()) return Drop::kDuplicate;
  if (chunk >= window_.credit()) return Drop::kBeyondCredit;
  const auto refusal = window_.slot(chunk).take_result(header, std::move(packet.payload));
  if (!refusal) publish(chunk);
  return refusal;
}

// In a new generation the parent may have lost any sum, and its credit may be less.
void ParentEdge::take_credit(const Header& header) {
  if (is_later(header.generation, generation_)) {
    generation_ = header.generation;
    credit_ = filled_end_ = window_.stable_watermark();
    while (!unsent_.empty()) unsent_.pop();
    for (ChunkNumber chunk = credit_; chunk < window_.credit(); ++chunk) {
      if (is_waiting(chunk)) unsent_.push_growing({chunk});
    }
  }
  if (header.generation != generation_) return;
  credit_ =
      std::max(credit_, std::min(credit_.nearest(header.credit), stable_watermark_ + span_chunks_));
}

Time ParentEdge::transmit(Time now) {
  connection_.recover(now, [&](Item item) { resend(item, now); });
  while (calls_told_ < calls_made_ && connection_.can_send_header()) {
    send_announcement(calls_told_++, now);
  }
  while (!unsent_.empty() && connection_.can_send_chunk(now)) {
    const Unsent sum = unsent_.pop();
    if (!is_waiting(sum.chunk)) continue;
    send_partial(sum, 0, now, take_empty_chunks_after(sum.chunk));
    if (window_.slot(sum.chunk).payload(1) != nullptr) send_partial(sum, 1, now);
  }
  send_mark_if_due(now);
  connection_.send_ack_if_due(header_for(Kind::kAck), false, now);
  return connection_.deadline();
}

// The children confirm a result long after it was acknowledged, so nothing else need carry that.
void ParentEdge::send_mark_if_due(Time now) {
  const ChunkNumber watermark = window_.stable_watermark();
  const ChunkNumber awaited = std::min(awaited_, watermark);
  const bool has_news = watermark_told_ < watermark || awaited_told_ < awaited ||
                        std::max(reach_told_, watermark) < window_.reach();
  if (!has_news || !connection_.can_send_header()) return;
  Header header = header_for(Kind::kMark);
  header.chunk = awaited.wire();
  header.credit = static_cast<uint32_t>(window_.reach() - watermark);
  connection_.send(header, 0, now);
  watermark_told_ = watermark;
  awaited_told_ = awaited;
  reach_told_ = window_.reach();
}

// Takes the queued chunks that follow this one and are owned elsewhere, and returns their number.
uint8_t ParentEdge::take_empty_chunks_after(ChunkNumber chunk) {
  const Slot& first = window_.slot(chunk);
  if (!first.signature().copies() || first.replay_state() != ReplayState::kFresh) return 0;
  uint8_t count = 0;
  for (; count < most_empty_chunks_ && !unsent_.empty(); ++count, unsent_.pop()) {
    ++chunk;
    if (unsent_.front().chunk != chunk || !is_waiting(chunk)) break;
    const Slot& next = window_.slot(chunk);
    if (next.contributors() > 0 || next.replay_state() != ReplayState::kFresh ||
        next.collective() != first.collective() || next.is_declined_by_all())
      break;
  }
  return count;
}

void ParentEdge::resend(Item item, Time now) {
  if (item.kind == Kind::kAnnounce) return send_announcement(item.number, now);
  const ChunkNumber chunk(item.number);
  if (item.kind != Kind::kMark && is_waiting(chunk))
    return connection_.note_resent(
        send_partial({chunk}, item.portion == Portion::kSecondHalf ? 1 : 0, now), now);
  watermark_told_ = stable_watermark_;
  awaited_told_ = reach_told_ = stable_watermark_;
}

// Returns the payload's size.
size_t ParentEdge::send_partial(Unsent sum, size_t half, Time now, uint8_t empty_chunks) {
  const ChunkNumber chunk = sum.chunk;
  const Slot& slot = window_.slot(chunk);
  Envelope envelope{.header = header_for(Kind::kContribution)};
  Header& header = envelope.header;
  header.chunk = chunk.wire();
  header.collective = slot.collective();
  header.signature = slot.signature();
  header.declines_result = slot.is_declined_by_all();
  header.contributors = slot.contributors();
  header.is_forgivable = sum.is_forgivable;
  header.omission = slot.omission();
  header.replay_state = slot.replay_state();
  header.empty_chunks = empty_chunks;
  if (slot.payload(1) != nullptr) {
    header.portion = half == 0 ? Portion::kFirstHalf : Portion::kSecondHalf;
  } else if (slot.holds_partial_sum() && slot.signature().has_short_chunks()) {
    header.portion = Portion::kWide;
  }
  const SharedPayload* const payload = slot.payload(half);
  payload != nullptr ? connection_.send(envelope, chunk.index(), now, *payload)
                     : connection_.send(envelope, chunk.index(), now);
  watermark_told_ = window_.stable_watermark();
  return payload != nullptr ? payload->size() : 0;
}

void ParentEdge::send_announcement(int64_t number, Time now) {
  const Agreed& call = calls_[static_cast<size_t>(number % kMaxOpenCollectives)];
  Header header = header_for(Kind::kAnnounce);
  header.collective = call.collective;
  header.credit = call.skipped;
  header.signature = call.signature;
  connection_.send(header, number, now);
}

Header ParentEdge::header_for(Kind kind) const {
  return {.kind = kind, .watermark = window_.stable_watermark().wire(), .generation = generation_};
}

}  // namespace weir
