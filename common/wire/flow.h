// A flow is a frame's UDP source port, which ECMP uses to choose a path. RoCE NICs send from the
// same range of ports.
#pragma once

#include <cstdint>

namespace weir {

inline constexpr uint16_t kControlFlow = 49152;

constexpr uint16_t flow_of_lane(uint16_t lane) {
  return static_cast<uint16_t>(kControlFlow + 1 + lane);
}

}  // namespace weir
