#include "common/transport/rate_control.h"

#include <algorithm>

namespace weir {
namespace {

constexpr double kAlphaGain = 1.0 / 16;
constexpr int kRoundTripsPerPeriod = 2;

// After a cut, the rate first closes in on what it was, then grows by steps, and then by a factor.
constexpr unsigned kFastPeriods = 3;
constexpr unsigned kAdditivePeriods = 16;
constexpr unsigned kPacedPeriods = 128;
constexpr double kChunksPerStep = 0.125;  // in each round trip
constexpr double kGrowth = 1.06;

constexpr double kLeastChunksPerRoundTrip = 1.0 / 16;

}  // namespace

bool RateControl::note_congestion(size_t chunks_in_flight, Duration round_trip, Time now) {
  if (now < next_cut_) return false;
  recover(round_trip, now);
  const double one_chunk = payload_bytes_ / to_seconds(round_trip);
  if (!is_paced()) {
    rate_ = one_chunk * static_cast<double>(std::max<size_t>(chunks_in_flight, 1));
    alpha_ = 1;
  }
  target_ = rate_;
  rate_ = std::max(rate_ * (1 - alpha_ / 2), one_chunk * kLeastChunksPerRoundTrip);
  alpha_ += (1 - alpha_) * kAlphaGain;
  calm_periods_ = 0;
  period_began_ = now;
  next_cut_ = now + round_trip;
  return true;
}

void RateControl::recover(Duration round_trip, Time now) {
  const Duration period = kRoundTripsPerPeriod * round_trip;
  for (; is_paced() && now - period_began_ >= period; period_began_ += period) {
    alpha_ *= 1 - kAlphaGain;
    if (++calm_periods_ > kFastPeriods) {
      target_ += kChunksPerStep * payload_bytes_ / to_seconds(round_trip);
    }
    if (calm_periods_ > kAdditivePeriods) target_ *= kGrowth;
    rate_ = calm_periods_ > kPacedPeriods ? 0 : (rate_ + target_) / 2;
  }
}

// A sender that was kept from its CPU may catch up by half a round trip.
void RateControl::pace(size_t bytes, Duration round_trip, Time now) {
  recover(round_trip, now);
  if (!is_paced()) return;
  const std::chrono::duration<double> gap(static_cast<double>(bytes) / rate_);
  next_send_ =
      std::max(next_send_, now - round_trip / 2) + std::chrono::duration_cast<Duration>(gap);
}

}  // namespace weir
