// The congestion control algorithms that a fabric can choose between.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weir {

enum class Congestion : uint8_t { kDcqcn, kNscc, kNone };
inline constexpr auto kCongestionNames = std::to_array<std::string_view>({"dcqcn", "nscc", "none"});

}  // namespace weir
