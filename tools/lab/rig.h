// Played ranks and an aggregator, connected in memory. Only the aggregator's calls are timed.
//
// Each core's thread builds a burst, passes it to the aggregator, and hands the replies to the
// ranks. So frames arrive in the cache, as with DDIO. The rig's clock stops between time slices, so
// many rigs can be interleaved without any of them timing out.
#pragma once

#include <deque>
#include <mutex>

#include "common/os/core_lock.h"
#include "common/wire/workers.h"
#include "switch/datapath/switch_engine.h"
#include "tools/lab/bare_sums.h"
#include "tools/lab/memory_ports.h"
#include "tools/lab/players.h"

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

struct Setting {
  Load load;  // runs against a SwitchEngine if `load.joins`, and else the bare loop
  uint8_t cores = 1;
  uint64_t pool_bytes = kDefaultSwitchPoolBytes;
};

// What one time slice measured, summed over the cores.
struct Slice {
  double packets_per_second = 0;  // contributions, in the time that each core was busy
  uint64_t packets = 0;
  uint64_t bare_frames = 0;  // in and out: acknowledgements, credit, probes and control
};

class Rig {
 public:
  // Joins the ranks. `buffers` has one stack for each core, and must outlive the rig.
  Rig(const Setting& setting, std::deque<BufferStack>& buffers);

  // Core i runs on `cpus[i]`. Throws an Error if a sum was wrong or a job failed.
  Slice run(Duration length, const std::vector<unsigned>& cpus);
  Tally tally() const { return players_.tally(); }

 private:
  struct Meter {
    Duration busy{};
    uint64_t packets = 0;
    uint64_t bare_frames = 0;
  };

  Meter run_core(CoreId core, Time start, Duration length);
  void turn(CoreId core, Time now, Meter& meter);
  void aggregate(CoreId core, std::span<Packet> burst, Time now);

  MemoryWorkers host_workers_;
  MemoryWorkers switch_workers_;
  Fabric fabric_;
  Players players_;
  std::unique_ptr<SwitchEngine> switch_;
  std::deque<BareSums> bare_;
  Time now_{};
};

}  // namespace weir::lab
