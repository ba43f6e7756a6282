// Played ranks and an aggregator, joined through memory. Only the aggregator's own calls are timed.
//
// Each core's thread makes a burst of frames, has the aggregator take it, and hands the answers to
// the ranks. So frames arrive warm, as from a NIC that writes into the cache. The rig's clock stops
// between slices, which lets many rigs take turns without a timeout in any.
#pragma once

#include "switch/datapath/switch_engine.h"
#include "tools/lab/bare_sums.h"
#include "tools/lab/memory_workers.h"
#include "tools/lab/players.h"

namespace weir::lab {

struct Setting {
  Load load;  // ranks that join meet a SwitchEngine, and others the bare loop
  uint8_t cores = 1;
  uint64_t pool_bytes = kDefaultSwitchPoolBytes;
};

// Summed over the cores.
struct Slice {
  double packets_per_second = 0;  // contributions, in the time that each core was busy
  uint64_t packets = 0;
  uint64_t bare_frames = 0;  // in and out: acknowledgements, credit, probes and control
};

class Rig {
 public:
  // Joins the ranks. There is a stack of buffers for each core, and all must outlast the rig.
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
