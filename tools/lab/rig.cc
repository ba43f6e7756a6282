#include "tools/lab/rig.h"

#include <sys/resource.h>

#include <future>

#include "common/os/clock.h"
#include "common/os/cpus.h"

namespace weir::lab {
namespace {

using std::chrono::microseconds;

// As much as the DPDK driver queues for a port in one turn.
constexpr size_t kSwitchRoom = 2 * kBurstFrames;
// Each slice is preceded by an untimed fifth of its length, in which the caches warm up again.
constexpr int kSlicesPerWarmUp = 5;

Fabric fabric_for(const Setting& setting) {
  constexpr size_t kHeadroom = 404;  // as from 4096 to an MTU of 4500
  const size_t payload = std::max<size_t>(1024, std::bit_ceil(setting.load.payload_bytes));
  Fabric fabric = star_fabric(1);
  fabric.mtu = static_cast<uint16_t>(payload + kHeadroom);
  fabric.switches[0].cores = fabric.hosts[0].cores = setting.cores;
  fabric.switches[0].pool_bytes = setting.pool_bytes;
  fabric.give_each_core_a_lane();
  return fabric;
}

bool has_payload(const Packet& frame) { return frame.size() > frame_bytes_of(48); }

// Whether a long iteration is explained by a preemption, and so must be left out of the timing.
bool was_preempted(Duration turn) {
  thread_local long preemptions = 0;
  if (turn < microseconds(200)) return false;
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(preemptions, usage.ru_nivcsw) != usage.ru_nivcsw;
}

}  // namespace

Rig::Rig(const Setting& setting, std::deque<BufferStack>& buffers)
    : host_workers_(setting.cores, buffers, kBurstFrames),
      switch_workers_(setting.cores, buffers, kSwitchRoom),
      fabric_(fabric_for(setting)),
      players_(fabric_, fabric_.hosts[0], 1, host_workers_) {
  if (setting.load.joins)
    switch_ = std::make_unique<SwitchEngine>(fabric_, fabric_.switches[0],
                                             switch_workers_.ports(kMainCore), nullptr, Secrets{},
                                             &switch_workers_);
  while (!switch_ && bare_.size() < setting.cores)
    bare_.emplace_back(setting.load, plan_without_joining(fabric_, setting.load));
  players_.begin(setting.load);
  for (Meter ignored; !players_.is_running(); now_ += microseconds(10)) {
    for (uint8_t core = 0; core < setting.cores; ++core) turn(CoreId{core}, now_, ignored);
    players_.check();
  }
}

Slice Rig::run(Duration length, const std::vector<unsigned>& cpus) {
  const Time start = monotonic_now();
  std::vector<std::future<Meter>> threads;
  threads.reserve(switch_workers_.size());
  for (size_t core = 0; core < switch_workers_.size(); ++core) {
    threads.push_back(std::async(std::launch::async, [&, core] {
      run_on({cpus[core]});
      return run_core(static_cast<CoreId>(core), start, length);
    }));
  }
  Slice slice;
  for (std::future<Meter>& thread : threads) {
    const Meter meter = thread.get();
    if (meter.packets > 0)
      slice.packets_per_second += static_cast<double>(meter.packets) / to_seconds(meter.busy);
    slice.packets += meter.packets;
    slice.bare_frames += meter.bare_frames;
  }
  now_ += length + length / kSlicesPerWarmUp;
  players_.check();
  return slice;
}

Rig::Meter Rig::run_core(CoreId core, Time start, Duration length) {
  const Duration warm_up = length / kSlicesPerWarmUp;
  Meter ignored;
  Meter meter;
  for (Duration gone; (gone = monotonic_now() - start) < warm_up + length;)
    turn(core, now_ + gone, gone < warm_up ? ignored : meter);
  return meter;
}

void Rig::turn(CoreId core, Time now, Meter& meter) {
  const auto not_halted = switch_workers_.hold(core);
  MemoryPorts& host = host_workers_.ports(core);
  MemoryPorts& own = switch_workers_.ports(core);
  Engine& ranks = players_.engine(core);
  ranks.transmit(now);
  std::array<Packet, kBurstFrames> frames;
  const auto burst = std::span(frames).first(std::min(kBurstFrames, host.waiting()));
  for (Packet& frame : burst) frame = host.take(own.buffers());
  host.reap();
  const auto packets = static_cast<size_t>(std::ranges::count_if(burst, has_payload));
  meter.bare_frames += burst.size() - packets;

  const Time before = monotonic_now();
  aggregate(core, burst, now);
  if (const Duration took = monotonic_now() - before; !was_preempted(took)) {
    meter.busy += took;
    meter.packets += packets;
  }

  if (!switch_) {
    own.reap();
    for (BareSums& sums = bare_[index_of(core)]; sums.has_sum() && own.has_room({});)
      sums.reply([&](auto&&... parts) { own.send_shared({}, parts...); });
  }
  while (own.waiting() > 0) {
    Packet answer = own.take(host.buffers());
    if (!has_payload(answer)) ++meter.bare_frames;
    ranks.receive({}, {&answer, 1}, now);
  }
}

void Rig::aggregate(CoreId core, std::span<Packet> burst, Time now) {
  if (!switch_) {
    for (Packet& frame : burst) bare_[index_of(core)].add(std::move(frame));
    return;
  }
  switch_workers_.ports(core).reap();
  Engine& own = switch_->engine(core);
  if (!burst.empty()) own.receive({}, burst, now);
  own.transmit(now);
}

}  // namespace weir::lab
