// The buffer that a switch's egress queues share, under dynamic thresholds (Choudhury and Hahne,
// 1998): no queue or port may hold more than a multiple of the free space, so some is always free.
//
// A lossy queue is limited at egress, by dropping. Lossless frames are limited at ingress, by a PFC
// pause, and the frames that are already in flight land in that port's headroom.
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
  // True only well below the threshold. The hysteresis keeps pause frames rare.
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
