// An anti-replay window (RFC 4303, 3.4.3). A counter that is behind the window counts as seen.
#pragma once

#include <bitset>
#include <cstdint>

namespace weir {

class ReplayWindow {
 public:
  static constexpr uint64_t kCounters = 256;

  bool has_seen(uint64_t counter) const {
    return counter <= highest_ && (highest_ - counter >= kCounters || seen_[counter % kCounters]);
  }

  // Call this only after the frame's tag has been verified.
  void note(uint64_t counter) {
    if (counter > highest_ && counter - highest_ >= kCounters) {
      seen_.reset();
      highest_ = counter;
    }
    while (highest_ < counter) seen_[++highest_ % kCounters] = false;
    seen_[counter % kCounters] = true;
  }

 private:
  uint64_t highest_ = 0;
  std::bitset<kCounters> seen_;
};

}  // namespace weir
