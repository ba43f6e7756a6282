// The hugepages that a node takes. The doctor links no DPDK, so this repeats the sums of
// common/dpdk/devices.cc, and a test compares it with what the daemons ask for.
#pragma once

#include "tools/weir/doctor/target.h"

namespace weir::doctor {

// It cannot start with less than `least`. How much more it takes depends on DPDK and its drivers.
struct Need {
  uint64_t least = 0;
  uint64_t ample = 0;
};

// All its packet buffers are in one pool, on its ports' commonest NUMA node if that has room.
Need need_of(const Target& target);

// A port's rings of descriptors can only be on its own NUMA node.
inline constexpr Need kNeedOfRings{.least = uint64_t{2} << 20, .ample = uint64_t{32} << 20};

}  // namespace weir::doctor
