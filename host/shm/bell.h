// A futex in shared memory, on which a rank's threads sleep until an agent or another rank has
// news.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

#include "common/base/bytes.h"
#include "common/os/clock.h"

namespace weir {

// A ringer publishes its news and then looks for sleepers. A sleeper signs on and then looks for
// news. So no wake-up is lost, and while nobody sleeps the bell's cache line is only read.
class alignas(kCacheLineBytes) Bell {
 public:
  // Make one, look for work once more, and then `sleep`.
  class Sleeper {
   public:
    explicit Sleeper(Bell& bell) : bell_(bell) {
      bell.sleepers_.fetch_add(1);
      rings_seen_ = bell.rings_.load();
    }
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper() { bell_.sleepers_.fetch_sub(1); }

    void sleep(Duration longest) const {
      const timespec timeout = to_timespec(longest);
      ::syscall(SYS_futex, &bell_.rings_, FUTEX_WAIT, rings_seen_, &timeout);
    }

   private:
    Bell& bell_;
    uint32_t rings_seen_;
  };

  void ring() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (sleepers_.load() == 0) return;
    rings_.fetch_add(1);
    ::syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX);
  }

 private:
  std::atomic<uint32_t> rings_;
  std::atomic<uint32_t> sleepers_;
};

// A segment's memfd ends with the bell that all its ranks sleep on.
inline Bell& bell_of_segment(Bytes memory) {
  return *reinterpret_cast<Bell*>(memory.last(sizeof(Bell)).data());
}

}  // namespace weir
