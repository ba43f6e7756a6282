// The sending half of one class of a connection: what is on its way, and what was lost.
//
// Every packet has a new PSN, a resent one too, so an acknowledgement is never ambiguous and a
// lost retransmission is found like any other loss. Nothing is resent on a timer: silence draws a
// bare probe, whose answer shows what is missing. A peer that is merely slow costs no payload.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/fixed_queue.h"
#include "common/transport/rtt_estimator.h"
#include "common/wire/header.h"

namespace weir {

// A packet is lost, and not just late, once one this many behind it has come.
inline constexpr int64_t kReorderPackets = 3;

// Something that must arrive. `number` is that of its chunk, collective or credit.
struct Item {
  Kind kind = Kind::kAck;
  int64_t number = 0;
  uint32_t message = 0;  // or collective, in its wire form
};

class SendWindow {
 public:
  // The items that are on their way, or lost and not yet taken.
  size_t size() const { return sent_.size() + lost_.size(); }
  size_t on_the_way() const { return sent_.size(); }
  Duration round_trip() const { return round_trip_.recent(); }

  Psn send_untracked() { return std::exchange(next_psn_, next_psn_ + 1); }
  Psn send(const Item& item, Time now) {
    Sent& sent = sent_.add_growing();
    sent.psn = next_psn_;
    sent.time = last_sent_ = now;
    sent.item = {item.kind, item.number, item.message};
    sent.acknowledged = false;
    return send_untracked();
  }
  Psn send_probe(Time now);
  void postpone_probe(Time now) { last_sent_ = now; }

  // Returns whether that timed a round trip.
  bool acknowledge(uint32_t wire_psn, uint64_t bits, Time now);

  // After about four seconds, which gives the controller time to name a dead peer first.
  bool is_unanswered() const { return unanswered_probes_ >= 50; }

  bool has_unacknowledged(Kind kind, uint32_t message) const;

  // For when the peer is known to have read nothing so far.
  void lose_all();
  bool has_lost() const { return !lost_.empty(); }
  Item take_lost() { return lost_.pop(); }

  // Retires the oldest packets that are acknowledged or, by now, lost.
  void settle(Time now);
  Time loss_due() const;
  Time probe_due() const;

 private:
  struct Sent {
    Psn psn;
    Time time{};
    Item item;
    bool acknowledged = false;
  };

  std::optional<Time> mark_acknowledged(Psn newest, uint64_t bits);

  FixedQueue<Sent> sent_{1};
  FixedQueue<Item> lost_{1};
  RttEstimator round_trip_;
  Psn next_psn_;
  Psn highest_acknowledged_{-1};
  Psn last_probe_{-1};
  Time last_sent_{};
  unsigned unanswered_probes_ = 0;
};

}  // namespace weir
