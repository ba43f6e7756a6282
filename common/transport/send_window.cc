#include "common/transport/send_window.h"

#include <bit>

#include "common/transport/sack_tracker.h"

namespace weir {
namespace {

constexpr unsigned kMaxDoublings = 16;
constexpr Duration kMaxProbeInterval = std::chrono::milliseconds(100);
// Where packets are lost, silence more likely means further losses, so probes back off less far.
constexpr int kMaxRttsOnLossyPath = 16;
constexpr Duration kMaxOnLossyPath = std::chrono::milliseconds(10);

// A peer may answer a long burst only after a whole one of its own, which takes this long at
// 100 Gb/s.
constexpr size_t kLongBurst = 8;
constexpr Duration kBurstTime = std::chrono::microseconds(20);

// On a long path that loses packets, the first probe follows a burst closely, so a lost tail costs
// no more than any other loss.
constexpr int kEarlyProbesPerRtt = 8;

bool is_in_sack(Psn psn, Psn newest, uint64_t bits) {
  const int64_t behind = newest - psn;
  return behind >= 0 && behind < kAckBits && ((bits >> behind) & 1) != 0;
}

}  // namespace

Psn SendWindow::send_probe(Time now) {
  if (!sent_.empty()) silence_ += probe_interval();
  ++unanswered_probes_;
  last_sent_ = last_probe_sent_ = now;
  last_probe_ = next_psn_;
  return send_untracked();
}

std::optional<RttSample> SendWindow::acknowledge(uint32_t wire_psn, uint64_t bits, bool is_prompt,
                                                 Time now) {
  const Psn newest = next_psn_.nearest(wire_psn);
  if (newest >= next_psn_ || bits == 0) return {};
  const Time sent_at = mark_acknowledged(newest, bits);
  std::optional<RttSample> sample;
  if (newest > highest_acknowledged_) {
    if (sent_at != kNever) sample = {now - sent_at, is_prompt};
    if (unanswered_probes_ > 0 && newest >= last_probe_) {
      unanswered_probes_ = 0;
      if (is_in_sack(last_probe_, newest, bits)) sample = {now - last_probe_sent_, true};
    }
    if (sample) rtt_.sample(*sample);
    highest_acknowledged_ = newest;
    silence_ = {};
  }
  settle(now);
  return sample;
}

// Returns the send time of the latest newly acknowledged packet, or kNever if there is none.
Time SendWindow::mark_acknowledged(Psn newest, uint64_t bits) {
  // With no loss, the SACK covers an unbroken sequence from the oldest packet on.
  const size_t last = sent_.empty() ? 0 : static_cast<size_t>(newest - sent_.front().psn);
  if (last < sent_.size() && last < static_cast<size_t>(std::countr_one(bits)) &&
      sent_[last].psn == newest && !sent_[last].acknowledged) {
    const Time time = sent_[last].time;
    sent_.skip(last + 1);
    return time;
  }
  Time sent_at = kNever;
  for (size_t i = 0; i < sent_.size() && sent_[i].psn <= newest; ++i) {
    Sent& sent = sent_[i];
    if (sent.acknowledged || !is_in_sack(sent.psn, newest, bits)) continue;
    sent.acknowledged = true;
    sent_at = sent.time;
  }
  return sent_at;
}

bool SendWindow::has_unacknowledged(Kind kind, uint32_t message) const {
  const auto matches = [&](const Item& item) {
    return item.kind == kind && item.message == message;
  };
  for (size_t i = 0; i < sent_.size(); ++i) {
    if (!sent_[i].acknowledged && matches(sent_[i].item())) return true;
  }
  for (size_t i = 0; i < lost_.size(); ++i) {
    if (matches(lost_[i])) return true;
  }
  return false;
}

void SendWindow::settle(Time now) {
  while (!sent_.empty()) {
    const Sent& oldest = sent_.front();
    if (!oldest.acknowledged) {
      if (highest_acknowledged_ - oldest.psn < kReorderPackets && now < loss_due()) return;
      lose(oldest);
    }
    sent_.pop();
  }
}

[[gnu::noinline]] void SendWindow::lose(const Sent& sent) {
  has_ever_lost_ = true;
  for (Item item = sent.item(); item.number <= sent.number + sent.empty_chunks; ++item.number)
    lost_.push_growing(item);
}

void SendWindow::lose_all() {
  while (!sent_.empty()) lose(sent_.pop());
  unanswered_probes_ = 0;
  silence_ = {};
}

Time SendWindow::loss_due() const {
  if (sent_.empty() || sent_.front().psn > highest_acknowledged_) return kNever;
  return sent_.front().time + rtt_.reorder_limit();
}

// Until a path has lost something, the ACK of a long burst is more likely to be waiting for a ride.
Duration SendWindow::probe_timeout(size_t burst) const {
  const Duration bound = rtt_.upper_bound();
  if (has_ever_lost_ || burst < kLongBurst) return bound;
  return bound + std::clamp(2 * bound, kBurstTime, kAckDelay);
}

// It doubles until the latest probe is answered (Karn's rule), so a low estimate corrects itself.
Duration SendWindow::probe_interval() const {
  if (unanswered_probes_ == 0 && is_long_and_lossy()) return rtt_.least() / kEarlyProbesPerRtt;
  const Duration longest = has_ever_lost_ ? std::clamp(kMaxRttsOnLossyPath * rtt_.least(),
                                                       kMaxOnLossyPath, kMaxProbeInterval)
                                          : kMaxProbeInterval;
  return std::min(probe_timeout(sent_.size()) * (1U << std::min(unanswered_probes_, kMaxDoublings)),
                  longest);
}

}  // namespace weir
