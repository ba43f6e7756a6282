// A protocol engine and its peers, connected in memory. Only that engine's work is measured.
//
// Frames arrive in the cache, as with DDIO. The rig's clock stops between time slices, so many rigs
// can be interleaved without any of them timing out.
#pragma once

#include <functional>
#include <vector>

#include "common/fabric/fabric.h"
#include "common/wire/workers.h"
#include "tools/lab/load.h"

namespace weir::lab {

// As much as the DPDK driver queues for a port in one turn.
inline constexpr size_t kPortRoom = 2 * kBurstFrames;

struct Setting {
  Load load;  // runs against a real engine if `load.joins`, and else a bare loop
  uint8_t cores = 1;
  uint64_t pool_bytes = kDefaultSwitchPoolBytes;
  size_t tensor_bytes = 0;  // of each rank of an agent
};

// What one time slice measured, summed over the cores.
struct Slice {
  double packets_per_second = 0;  // contributions, in the time that each core was busy
  uint64_t packets = 0;
  uint64_t bare_frames = 0;  // in and out: acknowledgements, credit, probes and control
};

class Rig {
 public:
  virtual ~Rig() = default;

  // Core i runs on `cpus[i]`. Throws an Error if a sum was wrong or a job failed.
  Slice run(Duration length, const std::vector<unsigned>& cpus);
  // Runs on a clock that only counts turns, so that every run does the same work. Returns how many
  // packets there were, which is at least as many as asked for.
  uint64_t run_packets(uint64_t packets);
  virtual uint64_t sums_checked() const = 0;

 protected:
  struct Meter {
    Duration busy{};
    uint64_t packets = 0;      // in the `busy` time
    uint64_t all_packets = 0;  // also those of turns that were preempted
    uint64_t bare_frames = 0;

    void measure(uint64_t packets_in_work, const std::function<void()>& work);
  };

  explicit Rig(size_t cores) : cores_(cores) {}
  // Takes turns on all cores until the condition holds.
  void run_until(const std::function<bool()>& is_done, Meter& meter);

  virtual void turn(CoreId core, Time now, Meter& meter) = 0;
  virtual void check() const = 0;

 private:
  Meter run_core(CoreId core, Time start, Duration length);

  size_t cores_;
  Time now_{};
};

// One switch and one host, with the least MTU that carries the payload.
Fabric fabric_for(const Setting& setting);

inline bool has_payload(const Packet& frame) { return frame.size() > frame_bytes_of(48); }

}  // namespace weir::lab
