#include "tools/lab/rig.h"

#include <sys/resource.h>

#include <bit>
#include <future>

#include "common/os/clock.h"
#include "common/os/cpus.h"

namespace weir::lab {
namespace {

using std::chrono::microseconds;

// Each slice is preceded by an untimed fifth of its length, in which the caches warm up again.
constexpr int kSlicesPerWarmUp = 5;
constexpr Duration kCountedTurn = microseconds(10);

// Whether a long iteration is explained by a preemption, and so must be left out of the timing.
bool was_preempted(Duration turn) {
  thread_local long preemptions = 0;
  if (turn < microseconds(200)) return false;
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(preemptions, usage.ru_nivcsw) != usage.ru_nivcsw;
}

// Callgrind counts the instructions within this function, which it finds by name.
[[gnu::noinline]] Time measured_work(const std::function<void()>& work) {
  work();
  return monotonic_now();
}

}  // namespace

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

void Rig::Meter::measure(uint64_t packets_in_work, const std::function<void()>& work) {
  const Time before = monotonic_now();
  const Duration took = measured_work(work) - before;
  all_packets += packets_in_work;
  if (was_preempted(took)) return;
  busy += took;
  packets += packets_in_work;
}

Slice Rig::run(Duration length, const std::vector<unsigned>& cpus) {
  const Time start = monotonic_now();
  std::vector<std::future<Meter>> threads;
  threads.reserve(cores_);
  for (size_t core = 0; core < cores_; ++core) {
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
    slice.packets += meter.all_packets;
    slice.bare_frames += meter.bare_frames;
  }
  now_ += length + length / kSlicesPerWarmUp;
  check();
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

uint64_t Rig::run_packets(uint64_t packets) {
  Meter meter;
  run_until([&] { return meter.all_packets >= packets; }, meter);
  return meter.all_packets;
}

void Rig::run_until(const std::function<bool()>& is_done, Meter& meter) {
  for (; !is_done(); now_ += kCountedTurn) {
    for (size_t core = 0; core < cores_; ++core) turn(static_cast<CoreId>(core), now_, meter);
    check();
  }
}

}  // namespace weir::lab
