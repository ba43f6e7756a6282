// An RTT estimate, smoothed as in RFC 6298.
#pragma once

#include <algorithm>

#include "common/base/time.h"

namespace weir {

class RttEstimator {
 public:
  void sample(Duration measured) {
    latest_ = measured;
    if (!sampled_) {
      smoothed_ = measured;
      variation_ = measured / 2;
      sampled_ = true;
    }
    variation_ += (std::chrono::abs(smoothed_ - measured) - variation_) / 4;
    smoothed_ += (measured - smoothed_) / 8;
  }

  // The latest sample, since pacing would oscillate on a lagging estimate. It is capped so that one
  // late ACK cannot stall the sender, and is never zero, even with a coarse clock.
  Duration recent() const {
    const Duration estimate = sampled_ ? std::min(latest_, 2 * smoothed_) : smoothed_;
    return std::max<Duration>(estimate, std::chrono::microseconds(1));
  }

  // After this long, a packet that a later one has overtaken is lost rather than late.
  Duration reorder_limit() const { return std::max(smoothed_, latest_) * 9 / 8; }

  // SRTT + 4 * RTTVAR, as for TCP's RTO.
  Duration upper_bound() const { return smoothed_ + 4 * variation_; }

 private:
  Duration smoothed_ = std::chrono::milliseconds(1);
  Duration variation_{};
  Duration latest_{};
  bool sampled_ = false;
};

}  // namespace weir
