// Notices a lane that holds borrowed slots and makes no progress, while other lanes wait for slots.
// The lane's core owns it.
#pragma once

#include <span>

#include "common/aggregator/child_edge.h"

namespace weir {

class StallWatch {
 public:
  // Calls `take_back` if the lane has stalled. Returns when to check again.
  Time check(const Window& window, std::span<const ChildEdge> children, Time now,
             const auto& take_back) {
    if (!window.is_past_reserve()) return next_check_ = kNever;
    if (now < next_check_ && next_check_ != kNever) return next_check_;
    const bool has_moved =
        std::exchange(watermark_, window.stable_watermark()) != window.stable_watermark();
    const bool is_stalled = next_check_ != kNever && !has_moved && window.account().has_waiters();
    if (is_stalled) take_back();
    const bool keeps_results =
        is_stalled && window.is_past_reserve() && window.slot(window.credit() + -1).has_result();
    stalls_with_results_ = keeps_results ? stalls_with_results_ + 1 : 0;
    Duration patience = kMinStall;
    for (const ChildEdge& child : children)
      patience = std::max(patience, kRoundTripsInStall * child.connection().rtt().recent());
    return next_check_ = now + patience;
  }

  // Whether the children have left results unconfirmed, while others wanted the slots, for so
  // long. No honest agent does that for longer than a controller waits for a silent rank.
  bool is_hoarding_for(Duration limit) const { return stalls_with_results_ * kMinStall >= limit; }

 private:
  // A lane has stalled if its stable watermark stands still this long, and for several round trips.
  static constexpr Duration kMinStall = std::chrono::milliseconds(250);
  static constexpr int kRoundTripsInStall = 8;

  ChunkNumber watermark_;  // at the last check
  Time next_check_{};
  unsigned stalls_with_results_ = 0;
};

}  // namespace weir
