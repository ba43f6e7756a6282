#include "common/transport/send_window.h"

#include <bit>

#include "common/transport/sack_tracker.h"

namespace weir {
namespace {

constexpr unsigned kMaxDoublings = 10;
constexpr Duration kMaxProbeInterval = std::chrono::milliseconds(100);

}  // namespace

Psn SendWindow::send_probe(Time now) {
  ++unanswered_probes_;
  last_sent_ = now;
  last_probe_ = next_psn_;
  return send_untracked();
}

bool SendWindow::acknowledge(uint32_t wire_psn, uint64_t bits, Time now) {
  const Psn newest = next_psn_.nearest(wire_psn);
  if (newest >= next_psn_ || bits == 0) return false;
  Time sent_at = mark_acknowledged(newest, bits);
  // After a probe, only the probe's own ACK is a valid RTT sample: others include the silence.
  if (unanswered_probes_ > 0) sent_at = kNever;
  if (newest == last_probe_ && next_psn_ == newest + 1) sent_at = last_sent_;
  const bool is_new = newest > highest_acknowledged_;
  if (is_new) {
    if (sent_at != kNever) rtt_.sample(now - sent_at);
    highest_acknowledged_ = newest;
    unanswered_probes_ = 0;
  }
  settle(now);
  return is_new && sent_at != kNever;
}

// Returns the send time of the latest newly acknowledged packet, or kNever if there is none.
Time SendWindow::mark_acknowledged(Psn newest, uint64_t bits) {
  const auto is_in_sack = [&](Psn psn) {
    const int64_t behind = newest - psn;
    return behind >= 0 && behind < kAckBits && ((bits >> behind) & 1) != 0;
  };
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
    if (sent.acknowledged || !is_in_sack(sent.psn)) continue;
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
  for (Item item = sent.item(); item.number <= sent.number + sent.empty_chunks; ++item.number)
    lost_.push_growing(item);
}

void SendWindow::lose_all() {
  while (!sent_.empty()) lose(sent_.pop());
  unanswered_probes_ = 0;
}

Time SendWindow::loss_due() const {
  if (sent_.empty() || sent_.front().psn > highest_acknowledged_) return kNever;
  return sent_.front().time + rtt_.reorder_limit();
}

Time SendWindow::probe_due() const {
  if (sent_.empty()) return kNever;
  const Duration first_wait = rtt_.upper_bound() + 2 * kAckDelay;
  const Duration wait = first_wait * (1U << std::min(unanswered_probes_, kMaxDoublings));
  return last_sent_ + std::min(wait, kMaxProbeInterval);
}

}  // namespace weir
