// An eventfd that wakes a packet core from its poller. Ringing an awake core makes no system call.
#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "common/base/published.h"
#include "common/os/descriptor.h"
#include "common/os/poller.h"

namespace weir {

// The ringer queues work and then checks `is_asleep_`; the core sets `is_asleep_` and then checks
// for work. The fences ensure that at least one sees the other's write, so no wake-up is lost.
class alignas(kCacheLineBytes) Doorbell {
 public:
  // The poller is edge-triggered, so the eventfd's count never has to be read.
  explicit Doorbell(Poller& poller)
      : event_(
            Descriptor::from(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {
    poller.watch(event_.get(), {});
  }

  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (is_asleep_.load(std::memory_order_relaxed) && is_asleep_.exchange(false))
      ::eventfd_write(event_.get(), 1);
  }

  // Called by the core that sleeps.
  void set_asleep(bool is_asleep) {
    is_asleep_.store(is_asleep, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

 private:
  Descriptor event_;
  std::atomic<bool> is_asleep_ = false;
};

}  // namespace weir
