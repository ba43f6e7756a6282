// ECMP: how a node assigns flows to its equal-cost next hops.
//
// Consecutive flows take consecutive hops. That alone would polarise: the flows on one hop would
// all choose alike at the next node. So the assignment shifts by one hop every lcm(hops,
// paths_beyond) flows, and a run of as many flows as there are paths takes each path once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace weir {

class EcmpSelector {
 public:
  // Each of the `hops` next hops has `paths_beyond` paths on to the destination.
  EcmpSelector(uint32_t hops, uint32_t paths_beyond, uint16_t offset)
      : hops_(hops),
        paths_(std::max(1U, hops * paths_beyond)),
        shift_after_(std::max(1U, std::lcm(hops, paths_beyond))),
        offset_(offset) {}

  uint32_t choose(uint16_t flow) const {
    const uint32_t path = (uint32_t{flow} + offset_) % paths_;
    return (path + path / shift_after_) % hops_;
  }

 private:
  uint32_t hops_;
  uint32_t paths_;
  uint32_t shift_after_;
  uint16_t offset_;
};

}  // namespace weir
