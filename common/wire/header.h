// The Weir header, which follows the BTH in every frame. docs/protocol.md gives its layout.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "common/base/serial.h"
#include "common/packet/counters.h"
#include "common/packet/traffic_class.h"
#include "common/wire/roce.h"
#include "common/wire/signature.h"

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
  kControl = 16,
};

constexpr bool is_data(Kind kind) {
  return kind == Kind::kContribution || kind == Kind::kResult || kind == Kind::kPiece;
}

// Sequence numbers are in their wire form here.
struct Header {
  Kind kind = Kind::kAck;
  Epoch epoch;
  uint16_t lane = 0;
  uint32_t ack_psn = 0;
  uint64_t ack_bits = 0;  // bit i: packet ack_psn - i has arrived
  uint32_t chunk = 0;
  uint32_t credit = 0;  // upward, how many earlier collectives had no chunk on this lane
  uint32_t mark = 0;    // upward, the sender has every result below it; downward, all ranks have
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
};

// Fills `header` from the body of a RoCE packet, or says why not.
std::optional<Drop> parse_header(ConstBytes body, Header& header);
void write_header(uint8_t* to, const Header& header);

// The largest power of two that fits, with room left for the nonces and tags of a sealed frame.
size_t payload_bytes_for(size_t mtu);

}  // namespace weir
