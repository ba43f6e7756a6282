#include "common/transport/pacer.h"

#include <algorithm>

#include "common/wire/plan.h"

namespace weir {
namespace {

// A frame's headers and trailers, plus preamble and inter-frame gap.
constexpr double kOverheadBytes = 156;

// The lowest first window. On a shared port, the chunks in flight at the first mark can be too few.
constexpr size_t kMinFirstWindow = 4;
constexpr double kMinWindow = 1.0 / 16;
constexpr unsigned kCalmRoundsUntilUnpaced = 256;

// The plan's rate fills the bottleneck, unless the fabric file understates it. So a window grows
// beyond that rate and a margin only slowly, by this factor in each round.
constexpr double kPlanMargin = 1.125;
constexpr double kGrowthBeyondPlan = 1.03;

// A full queue drops a large part of a window at once, or marks what it lets through.
constexpr unsigned kHeavyLossChunks = 3;
constexpr unsigned kHeavyLossShare = 4;  // one chunk in so many
constexpr unsigned kRoundsAfterMark = 2;

// A job moves at its slowest rank's pace, so a rank that is this many chunks ahead goes at half its
// rate.
constexpr double kHalvingLead = 8;

// Chunks allowed in flight beyond the window: just enough for a loss to show as a SACK gap.
constexpr double kSpareChunksInFlight = 3;

}  // namespace

Pacer::Pacer(Congestion algorithm, size_t payload_bytes, Counters& counters)
    : control_(make_congestion_control(algorithm)),
      counters_(counters),
      frame_bytes_(static_cast<double>(payload_bytes) + kOverheadBytes) {}

void Pacer::start_at(Duration chunk_interval) {
  first_interval_ = chunk_interval;
  follows_first_interval_ = chunk_interval > Duration::zero();
  window_ = follows_first_interval_ ? 1 : 0;
}

void Pacer::start_pacing(size_t in_flight, Time now) {
  window_ = static_cast<double>(std::max(in_flight, kMinFirstWindow));
  last_frames_ = 0;
  round_ends_ = now;
  round_ = {};
}

// Until the first round has ended, the window is whatever gives the first interval.
void Pacer::follow_first_interval(const RttEstimator& rtt) {
  if (follows_first_interval_) window_ = planned_window(rtt);
}

double Pacer::planned_window(const RttEstimator& rtt) const {
  return to_seconds(rtt.recent()) / to_seconds(first_interval_);
}

void Pacer::note_feedback(const Feedback& feedback, const RttEstimator& rtt, Time now) {
  if (!is_paced()) start_pacing(feedback.in_flight, now);
  round_.delivered += feedback.delivered;
  round_.marked += feedback.marked;
  if (feedback.marked > 0) end_round_if_due(rtt, now);
}

bool Pacer::note_lost(unsigned lost, size_t in_flight, const RttEstimator& rtt, Time now) {
  const bool is_heavy = lost >= kHeavyLossChunks && lost * kHeavyLossShare >= lost + in_flight;
  const bool follows_mark = is_paced() && round_.calm_rounds < kRoundsAfterMark;
  if (!is_heavy && !follows_mark) return false;
  if (!is_paced()) start_pacing(lost + in_flight, now);
  round_.lost += lost;
  end_round_if_due(rtt, now);
  return true;
}

// The gap is computed from the current RTT, so the sender speeds up as soon as a queue drains.
Time Pacer::next_send_time(size_t in_flight, size_t lead, const RttEstimator& rtt, Time now) {
  follow_first_interval(rtt);
  const double yield = static_cast<double>(lead) / kHalvingLead;
  const auto gap = rtt.recent() * (last_frames_ / window_ * (1 + yield));
  next_send_ = std::max(last_send_ + std::chrono::duration_cast<Duration>(gap), not_before_);
  const bool is_full =
      rtt.has_sample() && static_cast<double>(in_flight) >= window_ + kSpareChunksInFlight;
  round_.was_window_limited |= (is_full || now < next_send_) && yield < 1;
  return is_full ? kNever : next_send_;
}

// A sender that was descheduled may catch up by at most half an RTT.
void Pacer::note_sent(size_t payload_bytes, const RttEstimator& rtt, Time now) {
  ++round_.sent;
  last_send_ = next_send_ < now - rtt.recent() / 2 ? now : std::min(next_send_, now);
  last_frames_ = (static_cast<double>(payload_bytes) + kOverheadBytes) / frame_bytes_;
  end_round_if_due(rtt, now);
}

// Only a sent chunk or a sign of congestion ends a round, so the window survives the gap between
// collectives.
void Pacer::end_round_if_due(const RttEstimator& rtt, Time now) {
  if (now < round_ends_ || !rtt.has_sample()) return;
  follow_first_interval(rtt);
  follows_first_interval_ = false;
  round_ends_ = now + rtt.recent();
  const bool is_calm = round_.marked + round_.lost == 0;
  round_.calm_rounds = is_calm ? round_.calm_rounds + 1 : 0;
  round_.rtt = rtt.recent();
  round_.least_rtt = rtt.least();
  double next = std::max(control_->next_window(window_, round_), kMinWindow);
  if (first_interval_ > Duration::zero())
    next = std::min(next, std::max(kPlanMargin * planned_window(rtt), window_ * kGrowthBeyondPlan));
  if (next < window_) ++counters_.rate_cuts;
  window_ = next > kMaxWindowChunks ? 0 : next;
  round_ = {.calm_rounds = round_.calm_rounds};
  if (round_.calm_rounds <= kCalmRoundsUntilUnpaced) return;
  round_ = {};
  start_at(first_interval_);
}

}  // namespace weir
