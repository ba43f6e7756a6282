// A rank's open transfers, and the ids of finished ones that its client has yet to collect.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "common/base/check.h"
#include "common/base/published.h"
#include "common/wire/header.h"
#include "host/call/transfer.h"

namespace weir {

inline constexpr int64_t kMaxPiecesInFlight = 256;

// A message is cut into pieces of the plan's payload size. An empty one has one empty piece.
// Once it has begun, only the core of its peer's link changes it, and the main core reads only
// `moved_bytes` of its progress.
struct OpenTransfer : Transfer {
  TransferId id{};
  uint64_t payload_bytes = 0;
  uint64_t allowed_bytes = 0;  // its client has filled, or made room for, this much
  Time deadline = kNever;      // set when it begins
  bool has_begun = false;      // false while it is deferred by `after_collectives`

  ChunkNumber watermark;            // the receiver has every piece below this
  ChunkNumber credit;               // the sender may send the pieces below this
  Published<uint64_t> moved_bytes;  // the watermark, for the main core

  ChunkNumber end() const {
    return pieces(std::max<uint64_t>(1, (signature.bytes() + payload_bytes - 1) / payload_bytes));
  }
  ChunkNumber allowed() const {
    return allowed_bytes >= signature.bytes() ? end() : pieces(allowed_bytes / payload_bytes);
  }
  Bytes piece(ChunkNumber number) const {
    const uint64_t offset = static_cast<uint64_t>(number.index()) * payload_bytes;
    return {at(offset), std::min(payload_bytes, signature.bytes() - offset)};
  }

 private:
  static ChunkNumber pieces(uint64_t count) { return ChunkNumber(static_cast<int64_t>(count)); }
};

// What the links of one core have to tell the main core.
struct TransferNews {
  std::vector<const OpenTransfer*> finished;
  bool has_moved = false;  // a streamed transfer's client has another slice to copy

  void note_watermark(OpenTransfer& transfer) {
    const uint64_t bytes =
        static_cast<uint64_t>(transfer.watermark.index()) * transfer.payload_bytes;
    has_moved |= transfer.is_streamed &&
                 bytes / kTransferSliceBytes > transfer.moved_bytes.get() / kTransferSliceBytes;
    transfer.moved_bytes.set(bytes);
  }
};

class TransferTable {
 public:
  // The reference stays valid until `finish`.
  OpenTransfer& add(TransferId id, const Transfer& transfer, uint64_t payload_bytes) {
    const uint64_t allowed = transfer.is_streamed ? kTransferRingBytes : UINT64_MAX;
    const auto [entry, is_new] =
        open_.emplace(id, OpenTransfer{transfer, id, payload_bytes, allowed});
    check(is_new, "a transfer's id is free");
    return entry->second;
  }

  void finish(const OpenTransfer& transfer) {
    finished_.push_back(transfer.id);
    finished_bytes_ += transfer.signature.bytes();
    open_.erase(finished_.back());
  }

  std::optional<TransferId> take_finished() {
    if (finished_.empty()) return {};
    const TransferId id = finished_.front();
    finished_.pop_front();
    return id;
  }
  uint64_t take_finished_bytes() { return std::exchange(finished_bytes_, 0); }

  bool is_empty() const { return open_.empty(); }

  OpenTransfer* find(TransferId id) {
    const auto entry = open_.find(id);
    return entry == open_.end() ? nullptr : &entry->second;
  }

  template <class Test>
  const OpenTransfer* find_if(Test test) const {
    const auto entry =
        std::ranges::find_if(open_, [&](const auto& one) { return test(one.second); });
    return entry == open_.end() ? nullptr : &entry->second;
  }

 private:
  std::map<TransferId, OpenTransfer> open_;
  std::deque<TransferId> finished_;
  uint64_t finished_bytes_ = 0;
};

}  // namespace weir
