#include "host/datapath/outbox.h"

namespace weir {
namespace {

constexpr unsigned kBurstPieces = 16;

void raise_to(ChunkNumber& value, uint32_t wire_form, ChunkNumber limit) {
  value = std::max(value, std::min(value.nearest(wire_form), limit));
}

}  // namespace

void Outbox::begin(OpenTransfer& transfer) {
  const MatchKey key = match_key(transfer.signature, transfer.tag);
  unmatched_sends_.emplace(key, &transfer);
  match(key);
}

void Outbox::stop() {
  unmatched_sends_.clear();
  sends_.clear();
}

std::optional<Drop> Outbox::take_ready(const Header& header) {
  const CollectiveNumber number = next_receive_.nearest(header.collective);
  if (number < next_receive_ || out_of_order_.contains(number)) return Drop::kDuplicate;
  if (unmatched_receives_.size() + static_cast<uint64_t>(number - next_receive_) >= kMaxTransfers) {
    return Drop::kBeyondCredit;
  }
  out_of_order_[number] = {header.collective, header.chunk, header.credit, header.signature};
  for (; const auto next = out_of_order_.extract(next_receive_); ++next_receive_) {
    const MatchKey key = match_key(next.mapped().signature, next.mapped().tag);
    unmatched_receives_.emplace(key, next.mapped());
    match(key);
  }
  return {};
}

void Outbox::match(MatchKey key) {
  if (mismatch_ || !unmatched_sends_.contains(key) || !unmatched_receives_.contains(key)) return;
  OpenTransfer& transfer = *unmatched_sends_.extract(unmatched_sends_.lower_bound(key)).mapped();
  const PostedReceive receive =
      unmatched_receives_.extract(unmatched_receives_.lower_bound(key)).mapped();
  if (receive.signature != transfer.signature) {
    mismatch_ = {transfer, receive.signature};
    return;
  }
  raise_to(transfer.credit, receive.credit, transfer.end());
  sends_[receive.message] = {&transfer};
}

std::optional<Drop> Outbox::take_progress(const Header& header) {
  const auto entry = sends_.find(header.collective);
  if (entry == sends_.end()) return Drop::kDuplicate;
  const auto [transfer, next] = entry->second;
  if (header.kind == Kind::kProgress) {
    raise_to(transfer->watermark, header.watermark, next);
    news_.note_watermark(*transfer);
    raise_to(transfer->credit, header.credit, transfer->end());
    return {};
  }
  if (next < transfer->end()) return Drop::kMalformed;
  news_.finished.push_back(transfer);
  sends_.erase(entry);
  return {};
}

void Outbox::resend(Item item, Time now) {
  const auto entry = sends_.find(item.message);
  const ChunkNumber number(item.number);
  if (entry == sends_.end() || number < entry->second.transfer->watermark) return;
  send_piece(item.message, *entry->second.transfer, number, now);
  counters_.resend(entry->second.transfer->piece(number).size());
}

bool Outbox::transmit(Time now) {
  unsigned sent = 0;
  is_blocked_ = false;
  for (auto& [message, send] : sends_) {
    const ChunkNumber limit = std::min(send.transfer->credit, send.transfer->allowed());
    std::optional<Connection::Run> run;
    for (; send.next < limit; ++send.next) {
      is_blocked_ = !connection_.can_send_chunk(now);
      if (is_blocked_) return false;
      if (sent++ == kBurstPieces) return true;
      const ConstBytes piece = send.transfer->piece(send.next);
      if (run && piece.size() == run->payload_bytes()) {
        run->send(send.next, piece, now);
        continue;
      }
      const Envelope envelope = send_piece(message, *send.transfer, send.next, now);
      run.reset();
      if (send.next + 1 < limit && connection_.can_run_after(envelope))
        run.emplace(connection_, envelope, piece.size());
    }
  }
  return false;
}

Envelope Outbox::send_piece(uint32_t message, const OpenTransfer& transfer, ChunkNumber number,
                            Time now) {
  Envelope envelope{.header = {.kind = Kind::kPiece,
                               .chunk = number.wire(),
                               .collective = message,
                               .signature = transfer.signature}};
  connection_.send(envelope, number.index(), now, ConstBytes(transfer.piece(number)));
  return envelope;
}

}  // namespace weir
