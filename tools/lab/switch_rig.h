// A switch's engine, or the bare loop, against played ranks. Each core's thread builds a burst,
// passes it to the aggregator, and hands the replies to the ranks.
#pragma once

#include <deque>
#include <mutex>

#include "common/os/core_lock.h"
#include "common/wire/workers.h"
#include "switch/datapath/switch_engine.h"
#include "tools/lab/bare_sums.h"
#include "tools/lab/memory_ports.h"
#include "tools/lab/players.h"
#include "tools/lab/rig.h"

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
  void run(CoreId core, const std::function<void()>& errand) override {
    locks_[index_of(core)].run(errand);
  }
  void halt(CoreId core) override { locks_[index_of(core)].halt(); }
  void resume(CoreId core) override { locks_[index_of(core)].resume(); }
  void pass(CoreId /*from*/, CoreId /*to*/, PortId /*port*/, Packet /*frame*/) override {
    check(false, "in memory, every frame comes to its owner");
  }
  void call(CoreId /*core*/) override {}
  void lock() override { pool_lock_.lock(); }
  void unlock() override { pool_lock_.unlock(); }

  // Hold this lock for each loop iteration, so that a worker core is halted only between two.
  std::unique_lock<CoreLock> hold(CoreId core) {
    if (core == kMainCore) return {};
    return std::unique_lock(locks_[index_of(core)]);
  }

 private:
  YieldingLock pool_lock_;
  std::deque<CoreLock> locks_;
  std::deque<MemoryPorts> ports_;
};

class SwitchRig final : public Rig {
 public:
  // Joins the ranks. `buffers` has one stack for each core, and must outlive the rig.
  SwitchRig(const Setting& setting, std::deque<BufferStack>& buffers);

  uint64_t sums_checked() const override { return players_.tally().checked; }

 private:
  void turn(CoreId core, Time now, Meter& meter) override;
  void check() const override { players_.check(); }
  void aggregate(CoreId core, std::span<Packet> burst, Time now);

  MemoryWorkers host_workers_;
  MemoryWorkers switch_workers_;
  Fabric fabric_;
  Players players_;
  std::unique_ptr<SwitchEngine> switch_;
  std::deque<BareSums> bare_;
};

}  // namespace weir::lab
