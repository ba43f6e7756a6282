// Pacing and congestion control, modelled on DCQCN (Zhu et al., SIGCOMM 2015). ECN marks cut the
// rate by alpha, a smoothed estimate of congestion. Without marks, the rate grows additively and
// then multiplicatively.
//
// DCQCN's timers and steps suit one kind of hardware. Here the period is the RTT, and the rate is
// in chunks per RTT, so no line rate is needed and a growing queue slows the sender at once. A job
// moves at its slowest rank's pace, so cuts must be even between ranks: alpha follows the share of
// marked chunks, as in DCTCP, and not of marked periods. For the same reason, a rank that is ahead
// of the others slows down.
#pragma once

#include <cstddef>

#include "common/base/time.h"

namespace weir {

class RateControl {
 public:
  explicit RateControl(size_t payload_bytes);

  // The peer has echoed more ECN marks. Returns whether that cut the rate.
  bool note_marks(unsigned marks, size_t chunks_in_flight, Duration rtt, Time now);

  // Returns whether that cut the rate, for marks that came earlier in the period.
  bool note_sent(size_t payload_bytes, Duration rtt, Time now) {
    return is_paced() && pace(payload_bytes, rtt, now);
  }

  // When a paced sender's next chunk may go, or kNever if it must wait for an ACK. `lead` counts
  // the sender's chunks that wait at the aggregator for other ranks' contributions.
  Time next_send_time(size_t chunks_in_flight, size_t lead, Duration rtt, Time now);

  // False before the first ECN mark, and again after many periods without one.
  bool is_paced() const { return chunks_per_rtt_ > 0; }
  double chunks_per_rtt() const { return chunks_per_rtt_; }

 private:
  bool pace(size_t payload_bytes, Duration rtt, Time now);
  bool end_period_if_due(Duration rtt, Time now);
  void raise();

  double frame_bytes_;
  double chunks_per_rtt_ = 0;
  double alpha_ = 1;
  unsigned unmarked_periods_ = 0;
  Time last_send_{};
  Time next_send_{};
  double gap_in_rtts_ = 0;

  Time period_ends_{};
  unsigned sent_ = 0;
  unsigned marks_ = 0;
  bool was_rate_limited_ = false;  // in this period; the rate is raised only then
};

}  // namespace weir
