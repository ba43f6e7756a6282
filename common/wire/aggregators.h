// Where a job's chunks are combined, and why.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

// A rank may request any of these. A plan never has kAuto.
enum class Aggregators : uint8_t { kAuto, kSwitch, kSharded, kServer };

// Why a job is not aggregated in a switch.
enum class FallbackReason : uint8_t { kNone, kRequested, kNoPool, kPoolFull, kNoSwitch, kOneHost };

// Flat: every rank sends to the root. Staged: hosts and racks first sum their own ranks' chunks.
enum class Stages : uint8_t { kAuto, kFlat, kStaged };

inline constexpr auto kAggregatorsNames =
    std::to_array<std::string_view>({"auto", "switch", "sharded", "server"});
inline constexpr auto kFallbackReasonNames = std::to_array<std::string_view>(
    {"none", "requested", "no_pool", "pool_full", "no_switch", "one_host"});
inline constexpr auto kStagesNames = std::to_array<std::string_view>({"auto", "flat", "staged"});

constexpr std::string_view name_of(Stages stages) {
  return kStagesNames[static_cast<size_t>(stages)];
}

constexpr std::string_view name_of(Aggregators aggregators) {
  return kAggregatorsNames[static_cast<size_t>(aggregators)];
}
constexpr std::string_view name_of(FallbackReason fallback) {
  return kFallbackReasonNames[static_cast<size_t>(fallback)];
}

}  // namespace weir
