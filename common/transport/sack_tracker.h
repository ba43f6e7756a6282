// The receive side of one traffic class of a connection: its SACK bitmap and delayed-ACK timer.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/base/time.h"
#include "common/wire/header.h"

namespace weir {

// An ACK waits this long for an outgoing packet to piggyback on.
inline constexpr Duration kAckDelay = std::chrono::microseconds(250);
inline constexpr int64_t kAckBits = 64;

class SackTracker {
 public:
  void record(uint32_t wire_psn, bool needs_ack, bool urgent, Time now) {
    const Psn psn = highest_.nearest(wire_psn);
    const int64_t ahead = psn - highest_;
    if (ahead > 0) {
      bits_ = (ahead < kAckBits ? bits_ << ahead : 0) | 1;
      highest_ = psn;
    } else if (-ahead < kAckBits) {
      bits_ |= uint64_t{1} << -ahead;
    }
    if (ahead > 1) packets_since_gap_ = 0;
    if (needs_ack) ack_due_ = std::min(ack_due_, now + kAckDelay);

    // The sender declares a loss after a few later packets are SACKed, so ACK those at once.
    const bool near_gap = needs_ack && packets_since_gap_++ < kUrgentAfterGap;
    const bool piling_up = ack_due_ != kNever && highest_ - reported_ >= kMaxUnreported;
    if (urgent || near_gap || piling_up) ack_due_ = now;
  }

  // Like `record` for each of the `count` packets up to this PSN, which follow one just recorded.
  void record_followers(uint32_t last_psn, unsigned count, Time now) {
    if ((highest_ + count).wire() != last_psn) {
      while (count-- > 0) record(last_psn - count, true, false, now);
      return;
    }
    bits_ = ((bits_ + 1) << count) - 1;
    highest_ = highest_ + count;
    if (packets_since_gap_ < kUrgentAfterGap || highest_ - reported_ >= kMaxUnreported)
      ack_due_ = now;
    packets_since_gap_ += count;
  }

  void report(Header& header) {
    header.ack_psn = highest_.wire();
    header.ack_bits = bits_;
    reported_ = highest_;
    ack_due_ = kNever;
  }

  Time ack_due() const { return ack_due_; }

 private:
  // Low enough that one more burst still fits in the SACK bitmap.
  static constexpr int64_t kMaxUnreported = 24;
  static constexpr uint64_t kUrgentAfterGap = 3;

  Psn highest_{-1};
  Psn reported_{-1};
  uint64_t bits_ = 0;
  uint64_t packets_since_gap_ = kUrgentAfterGap;
  Time ack_due_ = kNever;
};

}  // namespace weir
