#include "host/datapath/inbox.h"

#include "common/base/copy.h"

namespace weir {
namespace {

// A receive may wait long for its sender, so it gets its full window only once pieces arrive.
constexpr int64_t kFirstWindow = 8;

size_t bit_of(ChunkNumber piece) { return static_cast<size_t>(piece.index() % kMaxPiecesInFlight); }

}  // namespace

void Inbox::begin(OpenTransfer& transfer) {
  const uint32_t message = std::exchange(next_message_, next_message_ + 1).wire();
  transfer.credit = credit_for(receives_[message] = {&transfer});
  tx_queue_.push_back({Kind::kReady, 0, message});
}

void Inbox::update_credit(const OpenTransfer& transfer) {
  for (auto& [message, receive] : receives_) {
    if (receive.transfer == &transfer) return update_credit(message, receive);
  }
}

// A core's streams share its part of the rank's window, so that together all fit the queue of a
// switch's port.
int64_t Inbox::window_of(const Receive& receive) const {
  if (!receive.is_streaming) return kFirstWindow;
  return std::max<int64_t>(streams_.window / streams_.count, 2);
}

ChunkNumber Inbox::credit_for(const Receive& receive) const {
  const OpenTransfer& transfer = *receive.transfer;
  return std::max(transfer.credit,
                  std::min(transfer.watermark + window_of(receive), transfer.allowed()));
}

// Queues a Progress once the credit or the watermark has moved a quarter of a window, or the sender
// has run out of credit. The sender's client needs the watermark to reuse its ring.
void Inbox::update_credit(uint32_t message, Receive& receive) {
  if (!receive.is_streaming) return;
  const OpenTransfer& transfer = *receive.transfer;
  const int64_t step = std::max<int64_t>(1, window_of(receive) / 4);
  const int64_t more_credit = credit_for(receive) - transfer.credit;
  const bool is_starved = more_credit > 0 && transfer.credit == transfer.watermark;
  if (more_credit < step && transfer.watermark - receive.watermark_sent < step && !is_starved)
    return;
  if (!std::exchange(receive.is_progress_queued, true))
    tx_queue_.push_back({Kind::kProgress, 0, message});
}

std::optional<Drop> Inbox::take_piece(const RxPacket& packet) {
  const Header& header = packet.envelope.header;
  const auto entry = receives_.find(header.collective);
  if (entry == receives_.end()) return Drop::kDuplicate;
  Receive& receive = entry->second;
  OpenTransfer& transfer = *receive.transfer;
  const ChunkNumber number = transfer.watermark.nearest(header.chunk);
  if (number >= transfer.credit) return Drop::kBeyondCredit;
  if (number < transfer.watermark || receive.arrived[bit_of(number)]) return Drop::kDuplicate;
  const Bytes place = transfer.piece(number);
  if (header.signature != transfer.signature || packet.payload.size() != place.size()) {
    return Drop::kMismatch;
  }

  copy_payload(place.data(), packet.payload.bytes());
  receive.arrived.set(bit_of(number));
  for (; receive.arrived[bit_of(transfer.watermark)]; ++transfer.watermark) {
    receive.arrived.reset(bit_of(transfer.watermark));
  }
  news_.note_watermark(transfer);
  if (!std::exchange(receive.is_streaming, true)) ++streams_.count;
  if (transfer.watermark < transfer.end()) {
    update_credit(header.collective, receive);
    return {};
  }
  --streams_.count;
  tx_queue_.push_back({Kind::kDone, 0, header.collective});
  news_.finished.push_back(&transfer);
  receives_.erase(entry);
  return {};
}

void Inbox::transmit(Time now) {
  for (; !tx_queue_.empty() && connection_.can_send_header(); tx_queue_.pop_front()) {
    send(tx_queue_.front(), now);
  }
}

void Inbox::send(Item item, Time now) {
  Header header{.kind = item.kind, .collective = item.message};
  if (item.kind != Kind::kDone) {
    const auto entry = receives_.find(item.message);
    if (entry == receives_.end()) return;
    Receive& receive = entry->second;
    OpenTransfer& transfer = *receive.transfer;
    // The sender ignores a duplicate Ready, so only a Progress may raise the credit.
    if (item.kind == Kind::kProgress) {
      transfer.credit = credit_for(receive);
      receive.watermark_sent = transfer.watermark;
      receive.is_progress_queued = false;
    }
    header.credit = transfer.credit.wire();
    header.watermark = transfer.watermark.wire();
    header.chunk = transfer.tag;
    header.signature = transfer.signature;
  }
  connection_.send(header, 0, now);
}

}  // namespace weir
