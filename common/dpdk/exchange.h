// The rings and doorbells between a node's packet cores.
//
// A frame that arrives at the wrong core crosses to its owner. A device with one queue belongs to
// the main core, and the others send through that.
#pragma once

#include <deque>
#include <map>

#include "common/dpdk/frame_ring.h"
#include "common/os/doorbell.h"
#include "common/wire/workers.h"

namespace weir {

class Exchange {
 public:
  explicit Exchange(const std::vector<Poller*>& pollers)
      : arrivals_(pollers.size() > 1 ? pollers.size() * pollers.size() : 0) {
    for (Poller* const poller : pollers) doorbells_.emplace_back(*poller);
  }

  size_t cores() const { return doorbells_.size(); }
  Doorbell& doorbell(CoreId core) { return doorbells_[index_of(core)]; }
  // Each mbuf says by which port it came.
  FrameRing& arrivals(CoreId from, CoreId to) {
    return arrivals_[index_of(from) * cores() + index_of(to)];
  }
  // Made on first use, which must be before the cores start.
  FrameRing& departures(CoreId from, PortId port) { return departures_[{from, port}]; }

 private:
  std::deque<Doorbell> doorbells_;
  std::deque<FrameRing> arrivals_;
  std::map<std::pair<CoreId, PortId>, FrameRing> departures_;
};

}  // namespace weir
