// Pacing, and congestion control in the manner of DCQCN (Zhu et al., SIGCOMM 2015).
//
// DCQCN's timers and steps suit one kind of hardware. Here they follow the round trip, and no line
// rate is needed: a connection is unpaced until its first mark, and again after a long calm.
#pragma once

#include <cstddef>

#include "common/base/time.h"

namespace weir {

class RateControl {
 public:
  explicit RateControl(size_t payload_bytes) : payload_bytes_(static_cast<double>(payload_bytes)) {}

  // The peer has seen a mark. Returns whether that cut the rate.
  bool note_congestion(size_t chunks_in_flight, Duration round_trip, Time now);

  void note_sent(size_t bytes, Duration round_trip, Time now) {
    if (is_paced()) pace(bytes, round_trip, now);
  }

  Time next_send() const { return next_send_; }
  bool is_paced() const { return rate_ > 0; }
  double bytes_per_second() const { return rate_; }

 private:
  void pace(size_t bytes, Duration round_trip, Time now);
  void recover(Duration round_trip, Time now);

  double payload_bytes_;
  double rate_ = 0;
  double target_ = 0;
  double alpha_ = 1;  // about the share of recent periods that had a mark
  unsigned calm_periods_ = 0;
  Time period_began_{};
  Time next_cut_{};
  Time next_send_{};
};

}  // namespace weir
