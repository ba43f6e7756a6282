// A token bucket: allows `per_second` events a second, in bursts of up to that many.
#pragma once

#include <algorithm>

#include "common/base/time.h"

namespace weir {

class RateLimit {
 public:
  explicit RateLimit(unsigned per_second) : cost_(kSecond / per_second) {}

  bool allows(Time now) {
    const Time paid_until = std::max(paid_until_, now) + cost_;
    if (paid_until > now + kSecond) return false;
    paid_until_ = paid_until;
    return true;
  }

 private:
  static constexpr Duration kSecond = std::chrono::seconds(1);

  Duration cost_;
  Time paid_until_{};
};

}  // namespace weir
