// The frames that a replay compares, and what it reads from their headers.
#pragma once

#include <vector>

#include "common/base/time.h"
#include "common/wire/frame.h"

namespace weir::replay {

struct PortFrame {
  uint32_t port = 0;
  std::vector<uint8_t> bytes;

  bool operator==(const PortFrame&) const = default;
};

struct RecordedFrame : PortFrame {
  uint64_t number = 0;
  Duration time{};
  bool is_inbound = false;
};

// The indexes count from 0 at the start of a job, and wrap at 32 bits like the wire numbers.
inline uint32_t chunk_index(uint32_t wire) { return wire - ChunkNumber().wire(); }
inline uint32_t collective_index(uint32_t wire) { return wire - CollectiveNumber().wire(); }
inline bool is_before(uint32_t wire, uint32_t other) {
  return static_cast<int32_t>(wire - other) < 0;
}

inline QueuePair queue_pair_of(const WeirFrame& frame) {
  return parse_roce(frame.packet).value().bth.destination;
}

// Whether the frame is a contribution or a result, and has a payload.
inline bool carries_chunk(const WeirFrame& frame) {
  return (frame.header.kind == Kind::kResult || frame.header.kind == Kind::kContribution) &&
         !frame.payload.empty();
}

}  // namespace weir::replay
