// Takes each counter at most once (RFC 4303, 3.4.3). One that is too far behind counts as taken.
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

  // Only for a frame whose tag was right.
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
