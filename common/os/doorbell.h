// Wakes a packet core that may be asleep in its poller. While it is awake, ringing writes nothing.
#pragma once

#include <sys/eventfd.h>

#include <atomic>

#include "common/base/published.h"
#include "common/os/descriptor.h"
#include "common/os/poller.h"

namespace weir {

// One side leaves work and then looks for a sleeper; the other says that it sleeps and then looks
// for work. The fences make one of them notice.
class alignas(kCacheLineBytes) Doorbell {
 public:
  // The poller sees each write as an edge, so nothing has to read the count.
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

  // For the core itself.
  void set_asleep(bool is_asleep) {
    is_asleep_.store(is_asleep, std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

 private:
  Descriptor event_;
  std::atomic<bool> is_asleep_ = false;
};

}  // namespace weir
