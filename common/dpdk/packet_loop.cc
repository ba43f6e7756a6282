#include "common/dpdk/packet_loop.h"

#include <sched.h>
#include <sys/prctl.h>

#include "common/os/clock.h"
#include "common/os/thread.h"

namespace weir {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// On a CPU of one's own a yield returns at once, so this is a spin. On a shared one it lets the
// process that has the next packet run. It outlasts the turns of a few others on that CPU, since
// sleeping between the bursts of one tensor costs up to a tenth of the rate.
constexpr Duration kYieldTime = milliseconds(1);
constexpr Duration kDispatchInterval = milliseconds(1);
// Without interrupts, the longer nothing has come, the less often it is worth looking.
constexpr Duration kShortestNap = microseconds(50);
constexpr Duration kLongestNap = milliseconds(20);
constexpr int kIdleTimePerNap = 4;
constexpr Duration kLongestSleep = milliseconds(100);
constexpr unsigned long kTimerSlackNanoseconds = 5000;

}  // namespace

PacketLoop::PacketLoop(DpdkWorkers& workers, CoreId id, NodeEngine& node, Service& service,
                       Polling polling)
    : workers_(workers),
      id_(id),
      ports_(workers.ports(id)),
      node_(node),
      engine_(node.engine(id)),
      service_(service),
      polling_(polling) {}

void PacketLoop::run(const Published<bool>& stop, bool ends_with_input) {
  ::prctl(PR_SET_TIMERSLACK, kTimerSlackNanoseconds);
  while (!stop.get()) {
    std::unique_lock lock = hold();
    const Time now = monotonic_now();
    if (const auto since = std::exchange(busy_since_, {}))
      ports_.counters().busy_ns += static_cast<uint64_t>((now - *since).count());
    if (is_first()) keep_house(now);
    if (turn(now) || stop.get()) continue;
    if (ends_with_input && ports_.has_run_out()) return;
    lock = {};
    rest(now);
  }
}

std::unique_lock<CoreLock> PacketLoop::hold() {
  return is_first() ? std::unique_lock<CoreLock>() : std::unique_lock(workers_.lock_of(id_));
}

void PacketLoop::keep_house(Time now) {
  if (now >= next_maintenance_) next_maintenance_ = workers_.maintain(now);
  if (now >= next_dispatch_) dispatch({});
}

// Whatever has happened may be news to the core, such as the planner's answer.
void PacketLoop::dispatch(Duration patience) {
  if (workers_.poller(id_).dispatch(patience)) engine_deadline_ = {};
  next_dispatch_ = monotonic_now() + kDispatchInterval;
}

bool PacketLoop::turn(Time now) {
  const bool received = ports_.receive(node_, now);
  const bool served = service_.poll(now);
  if (received || engine_deadline_ <= now || ports_.wants_idle_turns()) {
    engine_deadline_ = engine_.transmit(now);
    ports_.end_turn();
  }
  const bool sent = ports_.flush();
  // Heartbeats are no sign that more is coming, so they do not keep the loop awake.
  const Counters& counters = ports_.counters();
  const uint64_t traffic =
      counters.lane_frames + counters.chunks_sent + counters.forwarded + counters.handed_over;
  if (std::exchange(traffic_, traffic) != traffic || served) last_work_ = now;
  if (received || sent) busy_since_ = now;
  return received || served || sent || engine_deadline_ <= now;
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
  std::unique_lock lock = hold();
  set_asleep(true);
  // Work that came before the interrupts were on raised none.
  if (!turn(now)) {
    const Duration nap = nap_from(now);
    lock = {};
    is_first() ? dispatch(nap) : workers_.poller(id_).await(nap);
    lock = hold();
  }
  set_asleep(false);
}

void PacketLoop::set_asleep(bool is_asleep) {
  ports_.set_interrupts(is_asleep);
  service_.set_asleep(is_asleep);
  workers_.doorbell(id_).set_asleep(is_asleep);
}

Duration PacketLoop::nap_from(Time now) const {
  const Time latest = is_first() ? next_maintenance_ : now + kLongestSleep;
  const Duration nap = std::min({engine_deadline_, ports_.deadline(), latest}) - now;
  if (!ports_.needs_polling()) return nap;
  return std::min(nap, std::clamp((now - last_work_) / kIdleTimePerNap, kShortestNap, kLongestNap));
}

SideLoops::SideLoops(DpdkWorkers& workers, NodeEngine& node, Polling polling) : workers_(workers) {
  try {
    for (size_t index = 1; index < workers.size(); ++index) {
      threads_.push_back(
          start_unpinned_thread([this, &node, polling, id = static_cast<CoreId>(index)] {
            Service none;
            workers_.enter(id);
            PacketLoop(workers_, id, node, none, polling).run(stop_, false);
          }));
    }
  } catch (const std::system_error&) {
    end();
    throw;
  }
}

void SideLoops::end() {
  stop_.set(true);
  for (size_t index = 0; index < threads_.size(); ++index) {
    workers_.call(static_cast<CoreId>(index + 1));
    threads_[index].join();
  }
}

}  // namespace weir
