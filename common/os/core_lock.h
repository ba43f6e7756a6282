// Spinlocks for packet cores. A waiter gets its turn within a loop iteration, so it yields rather
// than sleeps.
#pragma once

#include <sched.h>

#include <atomic>
#include <functional>

#include "common/base/published.h"

namespace weir {

class alignas(kCacheLineBytes) YieldingLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) {
      while (is_held_.load(std::memory_order_relaxed)) ::sched_yield();
    }
  }
  bool try_lock() {
    return !is_held_.load(std::memory_order_relaxed) &&
           !is_held_.exchange(true, std::memory_order_acquire);
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

// A worker core holds its lock for as long as it is busy. The main core takes it to halt that
// worker, or to run an errand in its place while it is idle.
class CoreLock {
 public:
  // For the worker core. It waits out a halt request first, or it could starve the main core.
  void lock() {
    while (is_halt_requested_.get()) ::sched_yield();
    lock_.lock();
  }
  void unlock() { lock_.unlock(); }
  // For the worker core, between two loop iterations.
  void serve_main_core() {
    run_any_errand();
    if (!is_halt_requested_.get()) return;
    unlock();
    lock();
  }

  // For the main core. Returns once the errand has run.
  void run(const std::function<void()>& errand) {
    if (depth_ > 0) return errand();
    errand_.set(&errand);
    while (errand_.get() != nullptr) {
      if (lock_.try_lock()) {
        run_any_errand();
        return lock_.unlock();
      }
      ::sched_yield();
    }
  }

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
  void run_any_errand() {
    const std::function<void()>* const errand = errand_.get();
    if (errand == nullptr) return;
    (*errand)();
    errand_.set(nullptr);
  }

  YieldingLock lock_;
  Published<const std::function<void()>*> errand_;
  Published<bool> is_halt_requested_;
  unsigned depth_ = 0;
};

}  // namespace weir
