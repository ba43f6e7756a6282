// The rings and doorbells between a node's packet cores.
//
// A frame that arrives at the wrong core is handed to the core that owns its lane. A core with no
// queue of its own on a device relays its frames through the main core.
#pragma once

#include <rte_mbuf.h>
#include <rte_ring.h>

#include <deque>
#include <map>
#include <memory>
#include <span>

#include "common/dpdk/eal.h"
#include "common/fabric/mbuf_budget.h"
#include "common/os/doorbell.h"
#include "common/wire/workers.h"

namespace weir {

// A single-producer, single-consumer ring of mbufs.
class FrameRing {
 public:
  // Allocated from the heap, since rte_ring_create would use up DPDK's limited memzones.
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
  // Always consumes the frame. If the ring is full, frees it and returns false.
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

class CoreRings {
 public:
  explicit CoreRings(const std::vector<Poller*>& pollers)
      : handoffs_(pollers.size() > 1 ? pollers.size() * pollers.size() : 0) {
    for (Poller* const poller : pollers) doorbells_.emplace_back(*poller);
  }

  size_t cores() const { return doorbells_.size(); }
  Doorbell& doorbell(CoreId core) { return doorbells_[index_of(core)]; }
  // Received frames. `rte_mbuf::port` holds each one's PortId.
  FrameRing& handoff(CoreId from, CoreId to) {
    return handoffs_[index_of(from) * cores() + index_of(to)];
  }
  // Frames for the main core to send. Created on first use, which must be before the cores start.
  FrameRing& tx_relay(CoreId from, PortId port) { return tx_relays_[{from, port}]; }

 private:
  std::deque<Doorbell> doorbells_;
  std::deque<FrameRing> handoffs_;
  std::map<std::pair<CoreId, PortId>, FrameRing> tx_relays_;
};

}  // namespace weir
