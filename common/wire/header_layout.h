// Where each field of the Weir header lies, in bytes from its start. docs/protocol.md has the
// table.
#pragma once

#include <cstddef>

namespace weir::field {

inline constexpr size_t kVersion = 4;
inline constexpr size_t kKind = 5;
inline constexpr size_t kFlags = 6;
inline constexpr size_t kGeneration = 7;
inline constexpr size_t kEpochCounter = 8;
inline constexpr size_t kEpochController = 12;
inline constexpr size_t kLane = 14;
inline constexpr size_t kAckPsn = 16;
inline constexpr size_t kAckBits = 20;
inline constexpr size_t kChunk = 28;
inline constexpr size_t kCredit = 32;
inline constexpr size_t kWatermark = 36;
inline constexpr size_t kCollective = 40;
inline constexpr size_t kCount = 44;
inline constexpr size_t kCollectiveKind = 52;
inline constexpr size_t kType = 53;
inline constexpr size_t kOp = 54;
inline constexpr size_t kMode = 55;
inline constexpr size_t kRoot = 56;
inline constexpr size_t kTolerance = 58;
inline constexpr size_t kContributors = 62;
inline constexpr size_t kReplayState = 64;
inline constexpr size_t kPortion = 65;
// The count of empty chunks shares the portion's byte.
inline constexpr unsigned kPortionBits = 2;
inline constexpr size_t kTenant = 66;
inline constexpr size_t kCongestionEcho = 68;
inline constexpr size_t kSender = 70;
inline constexpr size_t kClass = 72;
inline constexpr size_t kAckClass = 73;

}  // namespace weir::field
