#include "common/transport/congestion_control.h"

#include <algorithm>

namespace weir {
namespace {

// After DCQCN (Zhu et al., SIGCOMM 2015). Marks cut the rate by alpha, a smoothed estimate of
// congestion. Without marks, the rate grows additively and then multiplicatively.
//
// DCQCN's timers and steps suit one kind of hardware, so here the period is the RTT. A job moves at
// its slowest rank's pace, so cuts must be even between ranks: alpha follows the share of marked
// chunks, as in DCTCP, and not of marked periods.
class Dcqcn final : public CongestionControl {
 public:
  double next_window(double window, const Round& round) override {
    const unsigned signals = round.marked + round.lost;
    alpha_ += (1.0 * signals / std::max({round.sent, signals, 1U}) - alpha_) * kAlphaGain;
    if (signals > 0) window *= 1 - alpha_ / 2;
    if (!round.was_window_limited) return window;
    window += kChunksPerStep * std::min(window, 1.0);
    return round.calm_rounds > kAdditiveRounds ? window * kGrowth : window;
  }

 private:
  static constexpr double kAlphaGain = 1.0 / 8;
  static constexpr double kChunksPerStep = 0.25;
  static constexpr unsigned kAdditiveRounds = 8;
  static constexpr double kGrowth = 1.125;

  double alpha_ = 0.5;
};

// After Ultra Ethernet's NSCC, which steers the queueing delay towards a target. Marks say whether
// a queue stands now, and the delay says how long it is. Its steps for each ACK are summed over a
// round here.
class Nscc final : public CongestionControl {
 public:
  double next_window(double window, const Round& round) override {
    const double target = kTargetInRtts * to_seconds(round.least_rtt);
    const double delay = to_seconds(round.rtt - round.least_rtt);
    // Quick adapt: after heavy congestion, what was delivered is what the path can carry.
    if (round.lost > 0 || (round.marked > 0 && delay > kQuickAdaptTargets * target))
      return std::min(window, std::max<double>(round.delivered, window / 4));
    if (round.marked > 0 && delay > target)
      window *= std::max(1 - kGamma * (delay - target) / to_seconds(round.rtt), 0.5);
    if (!round.was_window_limited) return window;
    if (round.calm_rounds > 1 && delay < target / 4) return window * kFastGrowth;
    // Below the target, the increase grows with the room that is left. Above it, all get the same.
    const double unmarked = 1 - 1.0 * round.marked / std::max({round.delivered, round.marked, 1U});
    const double step = kFairStep + kProportionalStep * std::max(0.0, 1 - delay / target);
    return window + unmarked * step * std::min(window / kFullStepWindow, 1.0);
  }

 private:
  static constexpr double kTargetInRtts = 0.75;
  static constexpr double kQuickAdaptTargets = 4;
  static constexpr double kGamma = 0.8;
  static constexpr double kFastGrowth = 1.25;
  static constexpr double kFairStep = 0.25;
  static constexpr double kProportionalStep = 0.5;
  // Small windows mean many senders, whose steps add up, so theirs are smaller.
  static constexpr double kFullStepWindow = 4;
};

// Only credit and pauses hold the sender back.
class None final : public CongestionControl {
 public:
  double next_window(double /*window*/, const Round& /*round*/) override { return kUnlimited; }
};

}  // namespace

std::unique_ptr<CongestionControl> make_congestion_control(Congestion algorithm) {
  if (algorithm == Congestion::kDcqcn) return std::make_unique<Dcqcn>();
  if (algorithm == Congestion::kNscc) return std::make_unique<Nscc>();
  return std::make_unique<None>();
}

}  // namespace weir
