// A job's plan, and how it stripes a collective's chunks over lanes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/wire/header.h"

namespace weir {

inline constexpr unsigned kMaxLanes = 16;
inline constexpr unsigned kMaxWindowChunks = 4096;

// A rank announces collective n + kMaxOpenCollectives only once it has finished collective n.
inline constexpr int64_t kMaxOpenCollectives = 64;

// Chunk i of every collective travels on lane i mod `lanes`.
struct Plan {
  Epoch epoch;
  uint16_t ranks = 0;
  uint16_t payload_bytes = 0;
  uint16_t lanes = 0;
  uint16_t window_chunks = 0;  // a lane's credit stays within this of its stable mark

  // An empty collective has one empty chunk, so that no rank finishes it before all have agreed.
  uint64_t chunks_of(const Signature& signature) const {
    return std::max<uint64_t>(1, (signature.bytes() + payload_bytes - 1) / payload_bytes);
  }

  int64_t chunks_on_lane(const Signature& signature, uint16_t lane) const {
    return static_cast<int64_t>((chunks_of(signature) + lanes - 1 - lane) / lanes);
  }

  size_t chunk_bytes(const Signature& signature, uint64_t offset) const {
    return std::min<uint64_t>(payload_bytes, signature.bytes() - offset);
  }

  bool operator==(const Plan&) const = default;
};

}  // namespace weir
