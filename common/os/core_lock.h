// Spinlocks for packet cores. They are held for microseconds, so a waiter yields rather than
// sleeps.
#pragma once

#include <sched.h>

#include <atomic>

#include "common/base/published.h"

namespace weir {

class alignas(kCacheLineBytes) YieldingLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) {
      while (is_held_.load(std::memory_order_relaxed)) ::sched_yield();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

// A worker core holds its lock during each loop iteration. The main core takes it only to halt that
// worker.
class CoreLock {
 public:
  // For the worker core. It waits out a halt request first, or it could starve the main core.
  void lock() {
    while (is_halt_requested_.get()) ::sched_yield();
    lock_.lock();
  }
  void unlock() { lock_.unlock(); }

  // For the main core. Calls may nest.
  void halt() {
    if (depth_++ > 0) return;
    is_halt_requested_.set(true);
    lock_.lock();
  }
  void resume() {
    if (--depth_ > 0) return;
    is_halt_requested_.set(false);
    lock_.unlock();
  }

 private:
  YieldingLock lock_;
  Published<bool> is_halt_requested_;
  unsigned depth_ = 0;
};

}  // namespace weir
