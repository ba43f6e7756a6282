// Keeps DPDK's interrupt thread parked, except while the packet thread waits for it.
//
// Two drivers use that thread without a lock. When a memif peer dies it unmaps the rings, perhaps
// in the middle of a burst. And virtio-user takes its own handshake for a link event, and reads
// the device while it is being built.
#pragma once

#include <condition_variable>
#include <mutex>

namespace weir {

class InterruptGate {
 public:
  // Parks the thread. The gate is never removed: by then its pending work would be for devices
  // that are gone.
  static InterruptGate& close();

  // Lets the thread handle what is pending, and returns once it is parked again.
  void let_through();

 private:
  InterruptGate() = default;

  static void park(void* gate);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_parked_ = false;
};

}  // namespace weir
