// Keeps DPDK's interrupt thread parked, except while the packet thread waits for it.
//
// When a memif peer dies, that thread unmaps the rings without a lock. If the packet thread were
// in a burst just then, one host's death would take the switch down.
#pragma once

#include <condition_variable>
#include <mutex>

namespace weir {

class InterruptGate {
 public:
  InterruptGate();
  InterruptGate(const InterruptGate&) = delete;
  InterruptGate& operator=(const InterruptGate&) = delete;
  ~InterruptGate();

  // Lets the thread handle what is pending, and returns once it is parked again.
  void let_through();

 private:
  enum class State : uint8_t { kRunning, kParked, kRemoved };

  static void park(void* gate);

  std::mutex mutex_;
  std::condition_variable changed_;
  State state_ = State::kRunning;
};

}  // namespace weir
