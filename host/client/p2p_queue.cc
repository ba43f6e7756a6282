#include "host/client/p2p_queue.h"

#include <algorithm>

#include "common/base/copy.h"

namespace weir {
namespace {

// A new ring costs a page fault for each page that is used, in both processes.
constexpr size_t kMaxSpareRings = 32;

}  // namespace

P2pQueue::P2pOp P2pQueue::prepare(const Transfer& transfer, std::optional<SharedBytes> shared) {
  if (transfer.signature.count == 0) return {transfer};
  if (shared) return {transfer, std::move(*shared)};
  if (is_local(transfer)) return {transfer};
  if (spare_rings_.empty()) spare_rings_.push_back(make_ring_());
  P2pOp op{transfer, std::move(spare_rings_.back()), true};
  spare_rings_.pop_back();
  return op;
}

TransferId P2pQueue::take_id() {
  ++open_count_;
  if (free_ids_.empty()) {
    open_.emplace_back();
    return static_cast<TransferId>(open_.size() - 1);
  }
  const TransferId id = free_ids_.back();
  free_ids_.pop_back();
  return id;
}

void P2pQueue::post(P2pOp op, Countdown countdown, Time now) {
  const TransferId id = take_id();
  Open& open = at(id) = {std::move(op), std::move(countdown)};
  const Transfer& transfer = open.transfer;
  if (transfer.is_watch()) ++watches_;
  if (is_local(transfer)) {
    return host_->post(id, transfer,
                       open.buffer.hold ? std::optional(open.buffer.location) : std::nullopt, now);
  }
  const bool is_streamed = open.is_staged && transfer.signature.bytes() > kTransferRingBytes;
  if (is_streamed) streaming_.push_back(id);
  if (open.is_staged && transfer.is_send()) copy_up_to(open, kTransferRingBytes);
  channel_.post(id, {.signature = SharedSignature::of(transfer.signature),
                     .timeout_ns = transfer.timeout.count(),
                     .data = open.buffer.location,
                     .after_collectives = transfer.after_collectives,
                     .tag = transfer.tag,
                     .peer = transfer.peer,
                     .is_send = static_cast<uint8_t>(transfer.is_send()),
                     .is_streamed = static_cast<uint8_t>(is_streamed)});
}

bool P2pQueue::copy_up_to(Open& open, uint64_t limit) {
  const uint64_t before = open.copied_bytes;
  const uint64_t end = std::min(limit, open.transfer.signature.bytes());
  while (open.copied_bytes < end) {
    const uint64_t in_ring = open.copied_bytes % kTransferRingBytes;
    const uint64_t size = std::min(end - open.copied_bytes, kTransferRingBytes - in_ring);
    uint8_t* const ring = open.buffer.data + in_ring;
    uint8_t* const own = open.transfer.data + open.copied_bytes;
    open.transfer.is_send() ? copy_payload(ring, {own, size}) : copy_payload(own, {ring, size});
    open.copied_bytes += size;
  }
  return open.copied_bytes > before;
}

// The agent may run one ring's length ahead of `moved`: by then a send has refilled that much of
// the ring, and a receive has emptied it.
bool P2pQueue::advance() {
  bool worked = drain();
  for (const TransferId id : streaming_) {
    Open& open = at(id);
    const uint64_t moved = channel_.moved_bytes(id);
    if (!copy_up_to(open, open.transfer.is_send() ? moved + kTransferRingBytes : moved)) continue;
    channel_.allow(id, moved + kTransferRingBytes);
    worked = true;
  }
  return worked;
}

std::optional<TransferId> P2pQueue::take_finished() {
  const auto id = host_ != nullptr ? host_->take_finished() : std::nullopt;
  return id ? id : channel_.take_finished();
}

bool P2pQueue::drain() {
  const size_t before = open_count_;
  while (open_count_ > 0) {
    const auto id = take_finished();
    if (!id) break;
    if (at(*id).buffer.is_revoked()) {
      has_lost_buffer_ = true;
      continue;
    }
    Open open = std::exchange(at(*id), {});
    if (open.is_staged) {
      copy_up_to(open, UINT64_MAX);
      if (spare_rings_.size() < kMaxSpareRings) spare_rings_.push_back(std::move(open.buffer));
    }
    --*open.countdown;
    --open_count_;
    if (open.transfer.is_watch()) --watches_;
    free_ids_.push_back(*id);
    std::erase(streaming_, *id);
  }
  return open_count_ < before;
}

void P2pQueue::revoke_buffers() const {
  for (const Open& open : open_) open.buffer.revoke();
}

void P2pQueue::abandon() {
  open_.clear();
  open_count_ = watches_ = 0;
  streaming_.clear();
  spare_rings_.clear();
}

}  // namespace weir
