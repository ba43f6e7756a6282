// The clock rate of the calling thread's CPU, for turning times into cycles.
#pragma once

#include <algorithm>

#include "common/os/clock.h"

namespace weir::lab {

// Times a chain of additions, which take a cycle each. The time-stamp counter would not do, since
// it ignores turbo, and a virtual machine seldom has a cycle counter.
inline double measure_gigahertz() {
  constexpr int kRuns = 50;
  constexpr int kAdditions = 200'000;
  Duration best = Duration::max();
  uint64_t sum = 0;
  uint64_t term = 1;
  for (int run = 0; run < kRuns; ++run) {
    const Time start = monotonic_now();
#pragma GCC unroll 16
    for (int addition = 0; addition < kAdditions; ++addition) {
      sum += term;
      asm volatile("" : "+r"(sum), "+r"(term));
    }
    best = std::min(best, monotonic_now() - start);
  }
  return kAdditions / static_cast<double>(best.count());
}

}  // namespace weir::lab
