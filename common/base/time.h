// Time as the protocol engines see it. The clock has no `now()`: drivers pass the time in.
#pragma once

#include <chrono>

namespace weir {

using Duration = std::chrono::nanoseconds;

struct DriverClock {};
using Time = std::chrono::time_point<DriverClock, Duration>;

inline constexpr Time kNever = Time::max();

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// For user-chosen durations, which could overflow the sum.
constexpr Time saturating_add(Time time, Duration duration) {
  return duration >= kNever - time ? kNever : time + duration;
}

}  // namespace weir
