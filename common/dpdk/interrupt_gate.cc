#include "common/dpdk/interrupt_gate.h"

#include <rte_alarm.h>

#include "common/base/check.h"

namespace weir {
namespace {

// Long enough for the thread to get back to its epoll before the alarm is due again.
constexpr uint64_t kOpenMicroseconds = 100;

}  // namespace

InterruptGate::InterruptGate() {
  check(rte_eal_alarm_set(1, park, this) == 0, "DPDK sets an alarm");
  let_through();
}

InterruptGate::~InterruptGate() {
  {
    const std::lock_guard lock(mutex_);
    state_ = State::kRemoved;
    changed_.notify_all();
  }
  rte_eal_alarm_cancel(park, this);
}

void InterruptGate::let_through() {
  std::unique_lock lock(mutex_);
  state_ = State::kRunning;
  changed_.notify_all();
  changed_.wait(lock, [&] { return state_ == State::kParked; });
}

// Alarms run on the interrupt thread.
void InterruptGate::park(void* gate) {
  auto& self = *static_cast<InterruptGate*>(gate);
  std::unique_lock lock(self.mutex_);
  self.state_ = State::kParked;
  self.changed_.notify_all();
  self.changed_.wait(lock, [&] { return self.state_ != State::kParked; });
  if (self.state_ == State::kRemoved) return;
  check(rte_eal_alarm_set(kOpenMicroseconds, park, gate) == 0, "DPDK sets an alarm");
}

}  // namespace weir
