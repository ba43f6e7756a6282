// The memory that all of a switch's egress queues share, under dynamic thresholds (Choudhury and
// Hahne, 1998): nobody may hold more than a multiple of what is free, so some always is.
//
// A lossy queue is limited at its egress, by dropping. Lossless frames are limited at their
// ingress, by pausing it, and those that are already on their way land in that port's headroom.
#pragma once

#include <cstdint>
#include <vector>

#include "common/wire/engine.h"

namespace weir {

class SharedBuffer {
 public:
  // One headroom for each port.
  SharedBuffer(uint64_t capacity, const std::vector<uint64_t>& headrooms);

  bool admit_lossy(uint64_t queue_holds, uint64_t bytes);
  void release_lossy(uint64_t bytes) { used_ -= bytes; }

  // False if even the headroom is full.
  bool admit_lossless(PortId from, uint64_t bytes);
  void release_lossless(PortId from, uint64_t bytes);

  bool must_pause(PortId from) const { return ingresses_[index_of(from)].in_headroom > 0; }
  // Well below the threshold, so that a pause is worth its frames.
  bool may_resume(PortId from) const;

 private:
  struct Ingress {
    uint64_t headroom = 0;
    uint64_t in_headroom = 0;
    uint64_t in_shared = 0;
  };

  uint64_t free() const { return capacity_ - used_; }
  uint64_t lossless_threshold() const { return free() / 2; }

  uint64_t capacity_;
  uint64_t used_ = 0;
  std::vector<Ingress> ingresses_;
};

}  // namespace weir
