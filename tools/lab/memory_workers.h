// A node's cores on ports in memory, for a driver that gives every frame to its owner and never
// lets a core sleep.
#pragma once

#include <deque>
#include <mutex>

#include "common/os/core_lock.h"
#include "common/wire/workers.h"
#include "tools/lab/memory_ports.h"

namespace weir::lab {

// A node's cores on in-memory ports. The rig steers every frame to its owner, and no core sleeps.
class MemoryWorkers final : public Workers {
 public:
  // Core i allocates from `buffers[i]`.
  MemoryWorkers(size_t cores, std::deque<BufferStack>& buffers, size_t room) : locks_(cores) {
    while (ports_.size() < cores) ports_.emplace_back(buffers[ports_.size()], room);
  }

  size_t size() const override { return ports_.size(); }
  MemoryPorts& ports(CoreId core) override { return ports_[index_of(core)]; }
  void halt(CoreId core) override { locks_[index_of(core)].halt(); }
  void resume(CoreId core) override { locks_[index_of(core)].resume(); }
  void pass(CoreId /*from*/, CoreId /*to*/, PortId /*port*/, Packet /*frame*/) override {
    check(false, "in memory, every frame comes to its owner");
  }
  void call(CoreId /*core*/) override {}
  void lock() override { pool_lock_.lock(); }
  void unlock() override { pool_lock_.unlock(); }

  // Hold this lock for one loop iteration, so that the main core can halt a worker only between
  // two.
  std::unique_lock<CoreLock> hold(CoreId core) {
    if (core == kMainCore) return {};
    return std::unique_lock(locks_[index_of(core)]);
  }

 private:
  YieldingLock pool_lock_;
  std::deque<CoreLock> locks_;
  std::deque<MemoryPorts> ports_;
};

}  // namespace weir::lab
