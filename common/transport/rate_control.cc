#include "common/transport/rate_control.h"

#include <algorithm>
#include <utility>

#include "common/wire/plan.h"

namespace weir {
namespace {

// A frame's headers and trailers, plus preamble and inter-frame gap.
constexpr double kOverheadBytes = 156;

constexpr double kAlphaGain = 1.0 / 8;
constexpr double kFirstAlpha = 0.5;
// The lowest initial rate. On a shared port, the chunks in flight at the first mark can be too few.
constexpr size_t kMinFirstChunks = 4;
constexpr double kMinChunksPerRtt = 1.0 / 16;

// Without marks, the rate grows additively, then multiplicatively, and finally pacing stops.
constexpr double kChunksPerStep = 0.25;
constexpr unsigned kAdditivePeriods = 8;
constexpr double kGrowth = 1.125;
constexpr unsigned kPacedPeriods = 256;

// A rank that is this many chunks ahead goes at half its rate.
constexpr double kHalvingLead = 8;

// Chunks allowed in flight beyond one RTT's worth: just enough for a loss to show as a SACK gap.
constexpr double kSpareChunksInFlight = 3;

Duration scaled(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

}  // namespace

RateControl::RateControl(size_t payload_bytes)
    : frame_bytes_(static_cast<double>(payload_bytes) + kOverheadBytes) {}

bool RateControl::note_marks(unsigned marks, size_t chunks_in_flight, Duration rtt, Time now) {
  if (!is_paced()) {
    chunks_per_rtt_ = static_cast<double>(std::max(chunks_in_flight, kMinFirstChunks));
    alpha_ = kFirstAlpha;
    gap_in_rtts_ = 0;
    period_ends_ = now;
    sent_ = 0;
  }
  marks_ += marks;
  return end_period_if_due(rtt, now);
}

// The gap is computed from the current RTT, so the sender speeds up as soon as a queue drains.
Time RateControl::next_send_time(size_t chunks_in_flight, size_t lead, Duration rtt, Time now) {
  const double yield = static_cast<double>(lead) / kHalvingLead;
  next_send_ = last_send_ + scaled(rtt, gap_in_rtts_ * (1 + yield));
  const bool is_full =
      static_cast<double>(chunks_in_flight) >= chunks_per_rtt_ + kSpareChunksInFlight;
  was_rate_limited_ |= (is_full || now < next_send_) && yield < 1;
  return is_full ? kNever : next_send_;
}

// A sender that was descheduled may catch up by at most half an RTT.
bool RateControl::pace(size_t payload_bytes, Duration rtt, Time now) {
  ++sent_;
  const double chunks = (static_cast<double>(payload_bytes) + kOverheadBytes) / frame_bytes_;
  last_send_ = std::clamp(next_send_, now - rtt / 2, now);
  gap_in_rtts_ = chunks / chunks_per_rtt_;
  return end_period_if_due(rtt, now);
}

// Only a sent chunk or a mark ends a period, so the rate survives the gap between collectives.
bool RateControl::end_period_if_due(Duration rtt, Time now) {
  if (now < period_ends_) return false;
  period_ends_ = now + rtt;
  const unsigned marks = std::exchange(marks_, 0);
  const unsigned chunks = std::max({std::exchange(sent_, 0), marks, 1U});
  alpha_ += (static_cast<double>(marks) / chunks - alpha_) * kAlphaGain;
  unmarked_periods_ = marks > 0 ? 0 : unmarked_periods_ + 1;
  if (marks > 0) {
    chunks_per_rtt_ = std::max(chunks_per_rtt_ * (1 - alpha_ / 2), kMinChunksPerRtt);
  }
  if (std::exchange(was_rate_limited_, false)) raise();
  if (unmarked_periods_ > kPacedPeriods || chunks_per_rtt_ > kMaxWindowChunks) chunks_per_rtt_ = 0;
  return marks > 0;
}

void RateControl::raise() {
  chunks_per_rtt_ += kChunksPerStep * std::min(chunks_per_rtt_, 1.0);
  if (unmarked_periods_ > kAdditivePeriods) chunks_per_rtt_ *= kGrowth;
}

}  // namespace weir
