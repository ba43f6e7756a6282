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

// After the 54 bytes of Ethernet, IPv4, UDP and BTH, this aligns the payload to a cache line.
inline constexpr size_t kHeaderBytes = 74;
// All that precedes the payload, in a frame with no VLAN tag and no IP options.
inline constexpr size_t kPlainHeadBytes =
    kEthernetBytes + kIpv4Bytes + kUdpBytes + kBthBytes + kHeaderBytes;
inline constexpr size_t kMinPayloadBytes = 1024;
inline constexpr size_t kMaxPayloadBytes = 8192;
inline constexpr uint16_t kMinMtu = 1280;
inline constexpr uint16_t kMaxMtu = 9600;

// Queue pairs 0 and 1 belong to InfiniBand's management.
inline constexpr QueuePair kControlQueuePair{2};
inline constexpr uint32_t kFirstDataQueuePair = 16;

constexpr QueuePair data_queue_pair(size_t index) {
  return QueuePair{kFirstDataQueuePair + static_cast<uint32_t>(index)};
}

// A QP below kFirstDataQueuePair wraps to a huge index, which fails any bounds check.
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

// After a replan, a chunk may already have a result from the old plan. Where contributions differ
// in this, the highest value wins.
enum class ReplayState : uint8_t {
  kFresh,
  kReplay,   // the payload is that result
  kSettled,  // every rank has it, and there is no payload
};

// Which part of a widened partial sum a frame carries. The sum of a full chunk takes two frames
// (the halves), and that of a short chunk one (kWide). Any other payload is kWhole.
enum class Portion : uint8_t { kWhole, kFirstHalf, kSecondHalf, kWide };

inline bool is_wide_portion_of(const Signature& signature, Portion portion) {
  if (portion == Portion::kWhole) return false;
  return portion == Portion::kWide ? signature.has_short_chunks() : signature.has_halves();
}

// In a fabric with keys, a tenant's position in the fabric file, from 1. Epochs are per tenant.
enum class TenantId : uint16_t {};
inline constexpr TenantId kNoTenant{};
constexpr size_t index_of(TenantId tenant) { return static_cast<size_t>(tenant); }

enum class Sealing : uint8_t {
  kClear,
  kOwn,        // the whole frame is sealed with the connection's key
  kGroup,      // likewise, but the payload is sealed with its aggregator's group key
  kHandshake,  // the frame only exchanges salts
};

inline constexpr size_t kSealBytes = 44;
inline constexpr size_t kGroupSealBytes = 32;

constexpr size_t trailer_bytes(Sealing sealing) {
  if (sealing == Sealing::kClear) return 0;
  return kSealBytes + (sealing == Sealing::kGroup ? kGroupSealBytes : 0);
}

// The ranks that a sum lacks: consecutive ones from `first`, as many as `contributors` falls short.
struct Omission {
  static constexpr Rank kScattered = 0xffff;  // in place of `first`, for any other set of ranks

  Rank first = kScattered;

  bool is_named() const { return first != kScattered; }
  bool operator==(const Omission&) const = default;
};

// Sequence numbers are in their wire form here.
struct Header {
  Kind kind = Kind::kAck;
  Epoch epoch;
  uint16_t lane = 0;
  uint32_t ack_psn = 0;
  uint64_t ack_bits = 0;  // SACK bitmap; bit i: PSN ack_psn - i has arrived
  uint32_t chunk = 0;
  // Downward, the chunk limit; upward, earlier collectives that skipped this lane.
  uint32_t credit = 0;
  // Upward, the sender has every result below this chunk; downward, all ranks do.
  uint32_t watermark = 0;
  uint32_t collective = 0;
  Signature signature;
  uint16_t contributors = 0;
  bool declines_result = false;
  Rank sender = 0;
  bool is_forgivable = false;        // a contribution that may be left out if it is lost
  bool is_left_out = false;          // a result that lacks its receiver's contribution
  uint16_t congestion_echo = 0;      // CE-marked data frames received; it wraps
  std::optional<Omission> omission;  // on the wire, it takes the place of the echo
  TrafficClass traffic = TrafficClass::kControl;
  TrafficClass ack_class = TrafficClass::kControl;
  uint8_t generation = 0;  // of a tree edge; it rises when the parent revokes credit
  ReplayState replay_state = ReplayState::kFresh;
  Portion portion = Portion::kWhole;
  uint8_t empty_chunks = 0;  // how many of the lane's next chunks the frame also stands for
  Sealing sealing = Sealing::kClear;
  TenantId tenant = kNoTenant;
};

inline constexpr uint8_t kMaxEmptyChunks = 63;

// Turns a header into the one that its first empty chunk would have had. False if it has none.
constexpr bool step_to_empty_chunk(Header& header) {
  if (header.empty_chunks == 0) return false;
  --header.empty_chunks;
  ++header.chunk;
  if (header.kind == Kind::kContribution) {
    header.contributors = 0;
    header.declines_result = false;
  }
  return true;
}

constexpr bool is_later(uint8_t generation, uint8_t than) {
  return static_cast<int8_t>(generation - than) > 0;
}

// Fills `header` from the body of a RoCE packet, or returns the reason to drop the packet.
std::optional<Drop> parse_header(ConstBytes body, Header& header);
// Writes `tenant` in place of `header.tenant`.
void write_header(uint8_t* to, const Header& header, TenantId tenant);
inline void write_header(uint8_t* to, const Header& header) {
  write_header(to, header, header.tenant);
}
// Reads only the lane, unvalidated, to steer a frame to its core. Empty for control frames.
std::optional<uint16_t> lane_in(ConstBytes body);

// The chunk size for an MTU: the largest power of two that fits beside the headers and a trailer.
size_t payload_bytes_for(size_t mtu);

}  // namespace weir
