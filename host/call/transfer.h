// One end of a message between two ranks.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/time.h"
#include "common/wire/control.h"

namespace weir {

// The most transfers that a rank may have open. An all-to-all takes two for each rank.
inline constexpr uint32_t kMaxTransfers = 16384;

// The size of the ring through which a client streams a message that the agent cannot reach. It
// also bounds the bytes in flight of any message.
inline constexpr uint64_t kTransferRingBytes = uint64_t{512} << 10;
// The client hears of a streamed message's progress in steps of this size.
inline constexpr uint64_t kTransferSliceBytes = kTransferRingBytes / 4;

// Below kMaxTransfers. The rank chooses it, and may use it again once the transfer has finished.
enum class TransferId : uint32_t {};

enum class Side : uint8_t { kSend, kReceive };

// The peer of a receive from any rank, until libweir has found its sender.
inline constexpr Rank kAnyRank = UINT16_MAX;

// A *watch* is a receive that asks its peer for the tag of a send that has no receive yet. It
// looks like a block, but has a tag that no block has. See host/call/matcher.h.
inline constexpr Signature kWatchSignature{
    .count = 1, .kind = CollectiveKind::kAlltoall, .type = DataType::kUint64};
inline constexpr uint32_t kWatchTag = 1;
// The answer to a watch that a later receive has overtaken.
inline constexpr uint64_t kNoTag = UINT64_MAX;

inline bool is_watch(const Signature& signature, uint32_t tag) {
  return tag == kWatchTag && signature == kWatchSignature;
}

struct Transfer {
  Side side = Side::kSend;
  Rank peer = 0;
  uint32_t tag = 0;
  Signature signature;
  uint8_t* data = nullptr;
  bool is_streamed = false;  // if so, `data` is a ring, and a sender has filled it
  // The transfer is deferred until this many collectives have finished. So a block of a gather,
  // scatter or all-to-all waits until all ranks have agreed on that call.
  uint64_t after_collectives = 0;
  Duration timeout{};

  bool is_send() const { return side == Side::kSend; }
  // A watch may stay open for good, so it holds up nothing and never fails.
  bool is_watch() const { return !is_send() && weir::is_watch(signature, tag); }
  uint8_t* at(uint64_t offset) const {
    return data + (is_streamed ? offset % kTransferRingBytes : offset);
  }
};

// Why a transfer of `rank` has failed. `first_collective` is left for the caller.
Failure mismatch_of(Rank rank, const Transfer& send, const Signature& receive);
Failure timeout_of(Rank rank, const Transfer& transfer);
Failure departure_before(Rank rank, const Transfer& transfer);

// A send's data is only ever read.
inline uint8_t* data_to_send(const void* data) {
  return static_cast<uint8_t*>(const_cast<void*>(data));
}

}  // namespace weir
