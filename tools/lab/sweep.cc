#include "tools/lab/sweep.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "common/os/clock.h"

namespace weir::lab {
namespace {

using std::chrono::milliseconds;

// Progress is checked this seldom because each check halts the worker cores.
constexpr Duration kCheckInterval = milliseconds(20);
constexpr Duration kWarmUp = milliseconds(200);
constexpr Duration kStall = milliseconds(500);
// Ranks that have joined time out sooner than this, with a more precise cause.
constexpr Duration kTimeout = std::chrono::seconds(5);

}  // namespace

Reading Reading::operator-(const Reading& earlier) const {
  const bool has_switch = switch_results > earlier.switch_results && earlier.switch_results > 0;
  return {time - earlier.time,
          {tally.results - earlier.tally.results, tally.checked - earlier.tally.checked},
          retransmits - earlier.retransmits,
          own_busy_ns - earlier.own_busy_ns,
          has_switch ? switch_busy_ns - earlier.switch_busy_ns : 0,
          has_switch ? switch_results - earlier.switch_results : 0};
}

Sweep::Sweep(const DaemonOptions& options, Workers& workers, Players& players,
             std::vector<Load> loads, Duration length, Report report)
    : options_(options),
      workers_(workers),
      players_(players),
      loads_(std::move(loads)),
      length_(length),
      report_(std::move(report)) {}

bool Sweep::poll(Time now) {
  if (now < next_check_ || is_finished()) return false;
  next_check_ = now + kCheckInterval;
  const Phase before = phase_;
  if (phase_ != Phase::kIdle && phase_ != Phase::kLeaving) watch_progress(now);
  advance(now);
  return phase_ != before;
}

void Sweep::enter(Phase phase, Time now) {
  phase_ = phase;
  phase_began_ = now;
}

void Sweep::start(Time now) {
  players_.begin(load());
  results_seen_ = 0;
  enter(Phase::kStarting, now);
}

// Without a transport, frames sent before the link came up are lost for good, even if only a few.
// So a stalled load restarts, until kTimeout has passed.
bool Sweep::must_start_again(Time now) const {
  return !load().joins && phase_ != Phase::kLeaving && now - load_began_ < kTimeout &&
         now - std::max(last_answer_, phase_began_) > kStall;
}

void Sweep::advance(Time now) {
  const Duration spent = now - phase_began_;
  if (phase_ == Phase::kIdle) {
    load_began_ = last_answer_ = now;
    start(now);
  } else if (must_start_again(now)) {
    start(now);
  } else if (phase_ == Phase::kStarting && players_.is_running() && results_seen_ > 0) {
    enter(Phase::kWarming, now);
  } else if (phase_ == Phase::kWarming && spent >= kWarmUp) {
    first_ = read();
    enter(Phase::kMeasuring, now);
  } else if (phase_ == Phase::kMeasuring && spent >= length_ && last_answer_ == now) {
    report_(load(), read() - first_);
    players_.check();
    players_.leave();
    enter(Phase::kLeaving, now);
  } else if (phase_ == Phase::kLeaving && (players_.has_left() || spent > kTimeout)) {
    enter(Phase::kIdle, now);
    if (++next_load_ == loads_.size()) ::kill(::getpid(), SIGTERM);
  }
}

void Sweep::watch_progress(Time now) {
  players_.check();
  const uint64_t results = players_.tally().results;
  if (std::exchange(results_seen_, results) != results) last_answer_ = now;
  if (now - last_answer_ < kTimeout) return;
  throw Error("no result has come from {} for {:g} s; check that {}",
              options_.fabric.controller().name, to_seconds(kTimeout),
              load().joins ? "it is running, and has the same fabric file"
                           : "a bare-switch with the same --ranks and --jobs, or a forwarder, runs "
                             "there, and that the link loses nothing");
}

Reading Sweep::read() const {
  Reading reading;
  const Path socket = options_.dir.status_socket(options_.fabric.controller().name);
  const auto status =
      nlohmann::json::parse(read_from_socket(socket, milliseconds(500)), nullptr, false);
  if (status.is_object()) {
    reading.switch_busy_ns = status.value("busy_ns", uint64_t{0});
    reading.switch_results = status.value("chunks_sent", uint64_t{0});
  }
  const WorkerBarrier barrier(&workers_);
  reading.time = monotonic_now().time_since_epoch();
  reading.tally = players_.tally();
  for (size_t core = 0; core < workers_.size(); ++core) {
    const Counters& counters = workers_.ports(static_cast<CoreId>(core)).counters();
    reading.retransmits += counters.retransmits;
    reading.own_busy_ns += counters.busy_ns;
  }
  return reading;
}

}  // namespace weir::lab
