#include "host/datapath/outbox.h"

namespace weir {
namespace {

constexpr unsigned kBurstPieces = 16;

void raise_to(ChunkNumber& value, uint32_t wire_form, ChunkNumber limit) {
  value = std::max(value, std::min(value.nearest(wire_form), limit));
}

}  // namespace

void Outbox::begin(OpenTransfer& transfer) { start(matcher_.add(transfer)); }

void Outbox::stop() {
  matcher_.drop_sends();
  sends_.clear();
}

std::optional<Drop> Outbox::take_ready(const Header& header) {
  const CollectiveNumber number = next_receive_.nearest(header.collective);
  if (number < next_receive_ || out_of_order_.contains(number)) return Drop::kDuplicate;
  if (matcher_.unmatched_receives() + static_cast<uint64_t>(number - next_receive_) >=
      kMaxTransfers) {
    return Drop::kBeyondCredit;
  }
  out_of_order_[number] = {header.collective, header.chunk, header.credit, header.signature};
  for (; const auto next = out_of_order_.extract(next_receive_); ++next_receive_)
    start(matcher_.add(next.mapped()));
  return {};
}

void Outbox::start(const std::optional<Matches::Match>& match) {
  answer_watch();
  if (!match || mismatch_) return;
  const auto& [transfer, receive] = *match;
  if (receive.signature != transfer.signature) {
    mismatch_ = {transfer, receive.signature};
    return;
  }
  raise_to(transfer.credit, receive.credit, transfer.end());
  sends_[receive.message] = {&transfer};
}

// The next watch may come before the Done of the last.
void Outbox::answer_watch() {
  const auto answer = answer_ ? std::nullopt : matcher_.take_answer();
  if (!answer) return;
  answered_tag_ = answer->tag;
  const Transfer send{.signature = kWatchSignature, .data = data_to_send(&answered_tag_)};
  answer_.emplace(OpenTransfer{send, {}, sizeof answered_tag_, UINT64_MAX});
  answer_->credit = answer_->end();
  sends_[answer->watch.message] = {&*answer_};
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
  sends_.erase(entry);
  if (answer_ && transfer == &*answer_) {
    answer_.reset();
    answer_watch();
  } else {
    news_.finished.push_back(transfer);
  }
  return {};
}

void Outbox::resend(Item item, Time now) {
  const auto entry = sends_.find(item.message);
  const ChunkNumber number(item.number);
  if (entry == sends_.end() || number < entry->second.transfer->watermark) return;
  send_piece(item.message, *entry->second.transfer, number, now);
  connection_.note_resent(entry->second.transfer->piece(number).size(), now);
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
