// The three classes of traffic, and the setting that decides which of them data uses.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

// Control goes first and is never paused. Under congestion, lossless is paused and lossy dropped.
enum class TrafficClass : uint8_t { kControl, kLossless, kLossy };
inline constexpr size_t kTrafficClasses = 3;

constexpr size_t index_of(TrafficClass traffic) { return static_cast<size_t>(traffic); }

// Control and lossless have the DSCPs that RoCE networks conventionally use.
constexpr uint8_t dscp_of(TrafficClass traffic) {
  return std::array<uint8_t, kTrafficClasses>{48, 26, 10}[index_of(traffic)];
}

enum class FlowControl : uint8_t { kTolerant, kPfc, kLossy };
inline constexpr auto kFlowControlNames =
    std::to_array<std::string_view>({"tolerant", "pfc", "lossy"});

constexpr TrafficClass class_for_data(FlowControl setting, bool may_be_lost) {
  if (setting == FlowControl::kTolerant) {
    return may_be_lost ? TrafficClass::kLossy : TrafficClass::kLossless;
  }
  return setting == FlowControl::kPfc ? TrafficClass::kLossless : TrafficClass::kLossy;
}

}  // namespace weir
