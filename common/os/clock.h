// The system's monotonic clock, which real drivers pass to the protocol engines.
#pragma once

#include <chrono>
#include <ctime>

#include "common/base/time.h"

namespace weir {

inline Time monotonic_now() { return Time(std::chrono::steady_clock::now().time_since_epoch()); }

inline timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

}  // namespace weir
