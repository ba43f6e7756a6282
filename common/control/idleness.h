// Whether a job is idle, and whether it has been for long enough to be parked.
//
// A parked job has a plan with no lanes, so it holds no slots. Its next collective waits for a new
// plan. That takes a few round trips, so a job is parked only when its slots are in demand.
#pragma once

#include <map>

#include "common/wire/control.h"

namespace weir {

// How much other jobs want the slots that idle ones hold.
enum class Pressure : uint8_t {
  kNone,
  kSoft,  // some job would run better with them
  kHard,  // some job cannot run without them
};

class Idleness {
 public:
  explicit Idleness(uint16_t ranks) : ranks_(ranks) {}

  // Records a rank's latest heartbeat.
  void note(Rank rank, const control::Activity& activity);
  // Forgets the ranks' reports when the job gets a new plan.
  void restart() { activities_.clear(); }
  // Exponential backoff: each wake-up doubles the idle time before the job is parked again, so a
  // periodic job ends up keeping its slots.
  void back_off() { idle_threshold_ = 2 * std::min(idle_threshold_, UINT32_MAX / 2); }

  // Once per heartbeat interval.
  void tick();

  bool lacks_room() const;
  bool should_park(Pressure pressure) const;

 private:
  static constexpr unsigned kFirstIdleThreshold = 10;  // in heartbeats

  uint16_t ranks_;
  std::map<Rank, control::Activity> activities_;
  unsigned idle_heartbeats_ = 0;
  unsigned idle_threshold_ = kFirstIdleThreshold;
};

}  // namespace weir
