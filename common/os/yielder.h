// Decides whether a thread with nothing to do may yield its CPU, or should sleep. One thread owns
// it.
//
// Among programs that all yield, that is the cheapest way to wait: nobody has to be woken. But one
// that never blocks takes a whole time slice from each yield, whereas a sleeper is woken ahead of
// it. So after a yield that returns late, the thread sleeps instead for a while.
#pragma once

#include <sched.h>

#include <algorithm>

#include "common/os/clock.h"

namespace weir {

class Yielder {
 public:
  bool may_yield(Time now) const { return now >= contended_until_; }

  void yield(Time now) {
    ::sched_yield();
    note_yield(now, monotonic_now());
  }

  // Each test for contention can cost a time slice, so while it lasts the tests grow rarer.
  void note_yield(Time start, Time end) {
    if (end - start < kLate) return;
    const bool is_still_contended = start - contended_until_ < kRelapse;
    pause_ = is_still_contended ? std::min(kGrowth * pause_, kLongestPause) : kShortestPause;
    contended_until_ = end + pause_;
  }

 private:
  // Below Linux's time slice, and above a turn of Weir's own processes.
  static constexpr Duration kLate = std::chrono::microseconds(1500);
  // A busy program gets its next slice within this time of the last pause.
  static constexpr Duration kRelapse = std::chrono::milliseconds(20);
  static constexpr Duration kShortestPause = std::chrono::milliseconds(4);
  static constexpr Duration kLongestPause = std::chrono::seconds(1);
  static constexpr int kGrowth = 4;

  Time contended_until_{};
  Duration pause_ = kShortestPause;
};

}  // namespace weir
