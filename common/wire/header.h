// The Weir header, which follows the BTH in every frame. docs/protocol.md gives its layout.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "common/base/serial.h"
#include "common/wire/counters.h"
#include "common/wire/roce.h"
#include "common/wire/signature.h"
#include "common/wire/traffic_class.h"

namespace weir {

inline constexpr uint8_t kProtocolVersion = 1;

// With the 54 bytes before it, this puts payloads on a cache line.
inline constexpr size_t kHeaderBytes = 74;
inline constexpr size_t kMaxPayloadBytes = 8192;
inline constexpr uint16_t kMinMtu = 1280;
inline constexpr uint16_t kMaxMtu = 9600;

// Queue pairs 0 and 1 belong to InfiniBand's management.
inline constexpr QueuePair kControlQueuePair{2};
inline constexpr uint32_t kFirstDataQueuePair = 16;

constexpr QueuePair data_queue_pair(size_t index) {
  return QueuePair{kFirstDataQueuePair + static_cast<uint32_t>(index)};
}

// Queue pairs below the first wrap round to an index that no table reaches.
constexpr size_t index_of(QueuePair queue_pair) {
  return static_cast<uint32_t>(queue_pair) - kFirstDataQueuePair;
}

using Psn = Serial<struct PsnTag, 24>;
using ChunkNumber = Serial<struct ChunkTag, 32>;
using CollectiveNumber = Serial<struct CollectiveTag, 32>;

struct Epoch {
  uint32_t counter = 0;
  uint16_t controller = 0;

  auto operator<=>(const Epoch&) const = default;
};

enum class Kind : uint8_t {
  kContribution = 1,
  kResult,
  kAnnounce,
  kRequest,
  kCredit,
  kAck,
  kReady,
  kPiece,
  kProgress,
  kDone,
  kLost,
  kMark,
  kControl = 16,
  kHello,
  kRefusal,
};

constexpr bool is_data(Kind kind) {
  return kind == Kind::kContribution || kind == Kind::kResult || kind == Kind::kPiece;
}

constexpr bool goes_down(Kind kind) {
  return kind == Kind::kResult || (kind >= Kind::kRequest && kind <= Kind::kAck);
}

// After a change of plan, a chunk may have had its result already. A later one here prevails.
enum class ReplayState : uint8_t {
  kFresh,
  kReplay,   // the payload is that result
  kSettled,  // every rank has it, and there is no payload
};

// A partial sum that is wider than its elements takes two frames, or one if its chunk is short.
enum class Portion : uint8_t { kWhole, kFirstHalf, kSecondHalf, kWide };

inline bool is_wide_portion_of(const Signature& signature, Portion portion) {
  if (portion == Portion::kWhole) return false;
  return portion == Portion::kWide ? signature.has_short_chunks() : signature.has_halves();
}

// In a fabric with keys, a tenant's place in the file, from 1. Each has epochs of its own.
enum class TenantId : uint16_t {};
inline constexpr TenantId kNoTenant{};
constexpr size_t index_of(TenantId tenant) { return static_cast<size_t>(tenant); }

enum class Sealing : uint8_t {
  kClear,
  kOwn,        // all under the connection's key
  kGroup,      // but for the payload, which is under its aggregator's
  kHandshake,  // only its salts count
};

inline constexpr size_t kSealBytes = 44;
inline constexpr size_t kGroupSealBytes = 32;

constexpr size_t trailer_bytes(Sealing sealing) {
  if (sealing == Sealing::kClear) return 0;
  return kSealBytes + (sealing == Sealing::kGroup ? kGroupSealBytes : 0);
}

// Sequence numbers are in their wire form here.
struct Header {
  Kind kind = Kind::kAck;
  Epoch epoch;
  uint16_t lane = 0;
  uint32_t ack_psn = 0;
  uint64_t ack_bits = 0;  // bit i: packet ack_psn - i has arrived
  uint32_t chunk = 0;
  uint32_t credit = 0;     // upward, how many earlier collectives had no chunk on this lane
  uint32_t watermark = 0;  // upward, the sender has every result below it; downward, all ranks have
  uint32_t collective = 0;
  Signature signature;
  uint16_t contributors = 0;
  bool declines_result = false;
  Rank sender = 0;
  bool is_forgivable = false;    // a contribution whose sender has loss budget left
  bool is_left_out = false;      // a result that lacks its receiver's contribution
  uint16_t congestion_echo = 0;  // how many marked packets have come, with wrap
  TrafficClass traffic = TrafficClass::kControl;
  TrafficClass ack_class = TrafficClass::kControl;
  uint8_t generation = 0;  // of an edge; it rises when the parent takes credit back
  ReplayState replay_state = ReplayState::kFresh;
  Portion portion = Portion::kWhole;
  Sealing sealing = Sealing::kClear;
  TenantId tenant = kNoTenant;
};

constexpr bool is_later(uint8_t generation, uint8_t than) {
  return static_cast<int8_t>(generation - than) > 0;
}

// Fills `header` from the body of a RoCE packet, or says why not.
std::optional<Drop> parse_header(ConstBytes body, Header& header);
// With its own tenant, or another.
void write_header(uint8_t* to, const Header& header, TenantId tenant);
inline void write_header(uint8_t* to, const Header& header) {
  write_header(to, header, header.tenant);
}
// The lane that a body would have if it parsed. Empty for a control message.
std::optional<uint16_t> lane_in(ConstBytes body);

// The largest power of two that fits, with room left for the trailer of a sealed frame.
size_t payload_bytes_for(size_t mtu);

}  // namespace weir
