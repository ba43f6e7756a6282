// An RTT estimate, smoothed as in RFC 6298.
//
// An ACK may have waited for a packet to ride on, so most samples are only upper bounds. They can
// lower the estimate, but only a prompt one, of an ACK that was sent at once, can raise it.
#pragma once

#include <algorithm>

#include "common/base/time.h"

namespace weir {

struct RttSample {
  Duration rtt{};
  bool is_prompt = false;
};

class RttEstimator {
 public:
  void sample(RttSample sample) {
    latest_ = sample.rtt;
    if (!has_sample()) {
      smoothed_ = sample.rtt;
      variation_ = sample.rtt / 4;
    }
    least_ = std::min(least_, sample.rtt);
    if (!sample.is_prompt && sample.rtt > smoothed_) return;
    variation_ += (std::chrono::abs(smoothed_ - sample.rtt) - variation_) / 4;
    smoothed_ += (sample.rtt - smoothed_) / 8;
  }
  // Counts only until the first sample.
  void guess(Duration rtt) {
    if (!has_sample()) smoothed_ = latest_ = rtt;
  }
  void set_least_margin(Duration margin) { least_margin_ = margin; }
  bool has_sample() const { return least_ != Duration::max(); }

  // The latest sample, since pacing would oscillate on a lagging estimate. It is capped so that one
  // late ACK cannot stall the sender.
  Duration recent() const { return std::max(std::min(latest_, 2 * smoothed_), kResolution); }
  // The path's RTT with no queues.
  Duration least() const { return std::max(std::min(least_, smoothed_), kResolution); }

  // After this long, a packet that a later one has overtaken is lost rather than late.
  Duration reorder_limit() const { return std::max(smoothed_, latest_) * 9 / 8; }

  // SRTT + 4 * RTTVAR, as for TCP's RTO, and at least two RTTs, as for its tail loss probe.
  Duration upper_bound() const {
    return smoothed_ + std::max({4 * variation_, smoothed_, least_margin_});
  }

 private:
  // No estimate is zero, even with a coarse clock.
  static constexpr Duration kResolution = std::chrono::microseconds(1);
  // Too low a guess costs a few bare probes, and too high a one delays the first recovery.
  static constexpr Duration kFirstGuess = std::chrono::microseconds(50);

  Duration smoothed_ = kFirstGuess;
  Duration variation_{};
  Duration latest_ = kFirstGuess;
  Duration least_margin_ = kResolution;
  Duration least_ = Duration::max();
};

}  // namespace weir
