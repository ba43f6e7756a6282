#include "host/datapath/outbox.h"

namespace weir {
namespace {

constexpr unsigned kBurstPieces = 16;

void raise_to(ChunkNumber& value, uint32_t wire_form, ChunkNumber most) {
  value = std::max(value, std::min(value.nearest(wire_form), most));
}

}  // namespace

void Outbox::begin(OpenTransfer& transfer) {
  const Key key = key_of(transfer.signature, transfer.tag);
  unmatched_.emplace(key, &transfer);
  match(key);
}

void Outbox::stop() {
  unmatched_.clear();
  sends_.clear();
}

std::optional<Drop> Outbox::take_ready(const Header& header) {
  const CollectiveNumber number = next_wish_.nearest(header.collective);
  if (number < next_wish_ || early_wishes_.contains(number)) return Drop::kDuplicate;
  if (wishes_.size() + static_cast<uint64_t>(number - next_wish_) >= kMaxTransfers) {
    return Drop::kBeyondCredit;
  }
  early_wishes_[number] = {header.collective, header.chunk, header.credit, header.signature};
  for (; const auto next = early_wishes_.extract(next_wish_); ++next_wish_) {
    const Key key = key_of(next.mapped().signature, next.mapped().tag);
    wishes_.emplace(key, next.mapped());
    match(key);
  }
  return {};
}

void Outbox::match(Key key) {
  if (mismatch_ || !unmatched_.contains(key) || !wishes_.contains(key)) return;
  OpenTransfer& transfer = *unmatched_.extract(unmatched_.lower_bound(key)).mapped();
  const Wish wish = wishes_.extract(wishes_.lower_bound(key)).mapped();
  if (wish.signature != transfer.signature) {
    mismatch_ = {transfer, wish.signature};
    return;
  }
  raise_to(transfer.credit, wish.credit, transfer.end());
  sends_[wish.message] = {&transfer};
}

std::optional<Drop> Outbox::take_progress(const Header& header) {
  const auto entry = sends_.find(header.collective);
  if (entry == sends_.end()) return Drop::kDuplicate;
  const auto [transfer, next] = entry->second;
  if (header.kind == Kind::kProgress) {
    raise_to(transfer->watermark, header.watermark, next);
    raise_to(transfer->credit, header.credit, transfer->end());
    return {};
  }
  if (next < transfer->end()) return Drop::kMalformed;
  table_.finish(*transfer);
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
  for (auto& [message, send] : sends_) {
    const ChunkNumber limit = std::min(send.transfer->credit, send.transfer->allowed());
    for (; send.next < limit; ++send.next) {
      if (!connection_.can_send_chunk(now)) return false;
      if (sent++ == kBurstPieces) return true;
      send_piece(message, *send.transfer, send.next, now);
    }
  }
  return false;
}

void Outbox::send_piece(uint32_t message, const OpenTransfer& transfer, ChunkNumber number,
                        Time now) {
  const Header header{.kind = Kind::kPiece,
                      .chunk = number.wire(),
                      .collective = message,
                      .signature = transfer.signature};
  connection_.send(header, number.index(), now, ConstBytes(transfer.piece(number)));
}

}  // namespace weir
