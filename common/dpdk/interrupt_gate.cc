#include "common/dpdk/interrupt_gate.h"

#include <rte_alarm.h>

#include "common/base/check.h"

namespace weir {
namespace {

// Long enough for the thread to get back to its epoll before the alarm is due again.
constexpr uint64_t kOpenMicroseconds = 100;

}  // namespace

InterruptGate& InterruptGate::close() {
  static InterruptGate& gate = *new InterruptGate;
  check(rte_eal_alarm_set(1, park, &gate) == 0, "DPDK sets an alarm");
  gate.let_through();
  return gate;
}

void InterruptGate::let_through() {
  std::unique_lock lock(mutex_);
  is_parked_ = false;
  changed_.notify_all();
  changed_.wait(lock, [&] { return is_parked_; });
}

// Alarms run on the interrupt thread.
void InterruptGate::park(void* gate) {
  auto& self = *static_cast<InterruptGate*>(gate);
  std::unique_lock lock(self.mutex_);
  self.is_parked_ = true;
  self.changed_.notify_all();
  self.changed_.wait(lock, [&] { return !self.is_parked_; });
  check(rte_eal_alarm_set(kOpenMicroseconds, park, gate) == 0, "DPDK sets an alarm");
}

}  // namespace weir
