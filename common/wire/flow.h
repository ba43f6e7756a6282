// A flow is a frame's UDP source port, by which nodes choose among equal paths.
// Real RoCE NICs also send from these ports.
#pragma once

#include <cstdint>

namespace weir {

inline constexpr uint16_t kControlFlow = 49152;

constexpr uint16_t flow_of_lane(uint16_t lane) {
  return static_cast<uint16_t>(kControlFlow + 1 + lane);
}

}  // namespace weir
