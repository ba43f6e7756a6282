// Frames on their way from one packet core to one other.
#pragma once

#include <rte_mbuf.h>
#include <rte_ring.h>

#include <memory>
#include <span>

#include "common/dpdk/eal.h"
#include "common/fabric/mbuf_budget.h"

namespace weir {

class FrameRing {
 public:
  // In ordinary memory, since DPDK has room for only so many rings of its own.
  FrameRing()
      : ring_(static_cast<rte_ring*>(std::aligned_alloc(
                  RTE_CACHE_LINE_SIZE, static_cast<size_t>(rte_ring_get_memsize(kCoreRingFrames)))),
              std::free) {
    check_dpdk(
        ring_ ? rte_ring_init(ring_.get(), "frames", kCoreRingFrames, RING_F_SP_ENQ | RING_F_SC_DEQ)
              : -ENOMEM,
        "cannot make a ring");
  }
  FrameRing(const FrameRing&) = delete;
  FrameRing& operator=(const FrameRing&) = delete;
  ~FrameRing() {
    for (rte_mbuf* frame = nullptr; take({&frame, 1}) > 0;) rte_pktmbuf_free(frame);
  }

  size_t size() const { return rte_ring_count(ring_.get()); }
  // It takes the frame even if it is full, and then returns false.
  bool put(rte_mbuf* frame) {
    if (rte_ring_sp_enqueue(ring_.get(), frame) == 0) return true;
    rte_pktmbuf_free(frame);
    return false;
  }
  size_t take(std::span<rte_mbuf*> frames) {
    return rte_ring_sc_dequeue_burst(ring_.get(), reinterpret_cast<void**>(frames.data()),
                                     static_cast<unsigned>(frames.size()), nullptr);
  }

 private:
  std::unique_ptr<rte_ring, void (*)(void*)> ring_;
};

}  // namespace weir
