#include "common/control/idleness.h"

#include <algorithm>
#include <ranges>

namespace weir {

using control::Activity;

void Idleness::note(Rank rank, const Activity& activity) {
  activities_[rank] = activity;
  if (!activity.is_idle) idle_heartbeats_ = 0;
}

void Idleness::tick() {
  const bool is_idle = std::ranges::all_of(std::views::values(activities_), &Activity::is_idle);
  idle_heartbeats_ = activities_.size() == ranks_ && is_idle ? idle_heartbeats_ + 1 : 0;
}

bool Idleness::lacks_room() const {
  return std::ranges::any_of(std::views::values(activities_), &Activity::lacks_room);
}

// Jobs that wake together may all get roots on a host that has room for only a few. A job whose
// root finds no room is parked again at once, so its next plan uses fresh reports of which hosts
// have room.
bool Idleness::should_park(Pressure pressure) const {
  if (lacks_room()) return true;
  if (pressure == Pressure::kHard) return idle_heartbeats_ > 0;
  return idle_heartbeats_ >= idle_threshold_ &&
         (pressure == Pressure::kSoft ||
          std::ranges::any_of(std::views::values(activities_), &Activity::is_crowded));
}

}  // namespace weir
