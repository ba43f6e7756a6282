// Decides whether a thread with nothing to do may yield its CPU, or should sleep. One thread owns
// it.
//
// Among programs that all yield, that is the cheapest way to wait: nobody has to be woken. But one
// that never blocks takes a whole time slice from each yield, whereas a sleeper is woken ahead of
// it. So when yields keep returning late, the thread sleeps instead for a while.
#pragma once

#include <sched.h>

#include <algorithm>
#include <utility>

#include "common/os/clock.h"

namespace weir {

class Yielder {
 public:
  bool may_yield(Time now) const { return now >= contended_until_; }

  void yield(Time now) {
    yield(now, [] {
      ::sched_yield();
      return monotonic_now();
    });
  }

  // `yield_once` returns the time. Weir's own processes can make a yield late too, but they run out
  // of work while this thread does none. So only a second late one, after that, shows contention.
  void yield(Time start, const auto& yield_once) {
    Time now = yield_once();
    const bool follows_pause =
        ++yields_since_pause_ <= 2 * kTestYields && start - contended_until_ < kRelapse;
    if (now - start < kLate) return;
    // Each test costs time slices, so while contention lasts the tests grow rarer.
    if (follows_pause) return pause(now, std::min(kGrowth * pause_, kLongestPause));
    now = yield_once();
    for (uint64_t test = 0; test < kTestYields; ++test) {
      const Time before = std::exchange(now, yield_once());
      if (now - before >= kLate) return pause(now, kShortestPause);
    }
  }

 private:
  // Below the time slice that Linux gives a busy program.
  static constexpr Duration kLate = std::chrono::microseconds(1500);
  // Such a program gets the CPU from at least one in so many yields.
  static constexpr uint64_t kTestYields = 3;
  // It gets its next slice within this time of the last pause.
  static constexpr Duration kRelapse = std::chrono::milliseconds(20);
  static constexpr Duration kShortestPause = std::chrono::milliseconds(4);
  static constexpr Duration kLongestPause = std::chrono::seconds(2);
  static constexpr int kGrowth = 8;

  void pause(Time now, Duration length) {
    pause_ = length;
    contended_until_ = now + length;
    yields_since_pause_ = 0;
  }

  Time contended_until_{};
  Duration pause_ = kShortestPause;
  uint64_t yields_since_pause_ = 0;
};

}  // namespace weir
