#include "common/dpdk/packet_loop.h"

#include <sched.h>
#include <sys/prctl.h>

#include "common/os/clock.h"

namespace weir {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// On a CPU of one's own a yield returns at once, so this is a spin. On a shared one it lets the
// process that has the next packet run.
constexpr Duration kYieldTime = microseconds(200);
constexpr Duration kDispatchInterval = milliseconds(1);

// Without interrupts, the longer nothing has come, the less often it is worth looking.
constexpr Duration kShortestNap = microseconds(50);
constexpr Duration kLongestNap = milliseconds(20);
constexpr int kIdleTimePerNap = 4;

constexpr unsigned long kTimerSlackNanoseconds = 5000;

}  // namespace

void PacketLoop::run(const bool& stop, bool ends_with_input) {
  ::prctl(PR_SET_TIMERSLACK, kTimerSlackNanoseconds);
  while (!stop) {
    const Time now = monotonic_now();
    if (now >= next_maintenance_) next_maintenance_ = ports_.maintain(now);
    if (now >= next_dispatch_) dispatch({});
    if (turn(now) || stop) continue;
    if (ends_with_input && ports_.has_run_out()) return;
    rest(now);
  }
}

// Whatever has happened may be news to the core, such as the planner's answer.
void PacketLoop::dispatch(Duration patience) {
  if (poller_.dispatch(patience)) core_deadline_ = {};
  next_dispatch_ = monotonic_now() + kDispatchInterval;
}

bool PacketLoop::turn(Time now) {
  const bool received = ports_.receive(core_, now);
  const bool served = service_.poll(now);
  if (received || core_deadline_ <= now || ports_.wants_idle_turns()) {
    core_deadline_ = core_.transmit(now);
    ports_.end_turn();
  }
  const bool sent = ports_.flush();
  // Heartbeats are no sign that more is coming, so they do not keep the loop awake.
  const uint64_t traffic = ports_.counters().lane_frames + ports_.counters().forwarded;
  if (std::exchange(traffic_, traffic) != traffic || served) last_work_ = now;
  return received || served || sent || core_deadline_ <= now;
}

void PacketLoop::rest(Time now) {
  if (polling_ == Polling::kBusy) return;
  if (now - last_work_ < kYieldTime) {
    ::sched_yield();
  } else {
    sleep(now);
  }
}

void PacketLoop::sleep(Time now) {
  ports_.set_interrupts(true);
  service_.set_asleep(true);
  // Work that came before the interrupts were on raised none.
  if (!turn(now)) {
    Duration nap = std::min({core_deadline_, ports_.deadline(), next_maintenance_}) - now;
    if (ports_.needs_polling()) {
      nap = std::min(nap,
                     std::clamp((now - last_work_) / kIdleTimePerNap, kShortestNap, kLongestNap));
    }
    dispatch(nap);
  }
  service_.set_asleep(false);
  ports_.set_interrupts(false);
}

}  // namespace weir
