// Chooses the traffic class of a connection's data, by the fabric's `flow_control`.
//
// Under `tolerant`, data starts in the lossy class, where no other flow's pause can hold it up. If
// congestion then costs more than the loss budget covers, a probe tries the lossless class, and
// data moves there if the probe returns in good time. It moves back once that class stalls.
#pragma once

#include <utility>

#include "common/base/time.h"
#include "common/wire/traffic_class.h"

namespace weir {

class ClassSelector {
 public:
  explicit ClassSelector(FlowControl setting)
      : traffic_(class_for_data(setting, true)), is_fixed_(setting != FlowControl::kTolerant) {}

  TrafficClass traffic() const { return traffic_; }

  // Congestion has taken a chunk that must be sent again. Returns whether to send that probe now.
  bool note_overflow(Duration rtt, Time now) {
    if (is_fixed_ || traffic_ == TrafficClass::kLossless || now < next_trial_) return false;
    longest_rtt_ = kStallInRtts * rtt;
    next_trial_ = now + longest_rtt_;
    return true;
  }

  void note_lossless_rtt(Duration rtt) {
    if (!is_fixed_) traffic_ = rtt <= longest_rtt_ ? TrafficClass::kLossless : TrafficClass::kLossy;
  }

 private:
  // The lossless class has stalled if its RTT is this many times that of the full lossy queue.
  static constexpr int kStallInRtts = 4;

  TrafficClass traffic_;
  bool is_fixed_;
  Duration longest_rtt_{};
  Time next_trial_{};
};

}  // namespace weir
