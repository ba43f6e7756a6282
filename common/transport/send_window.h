// The send side of one traffic class of a connection: the packets in flight, and loss detection.
//
// Every packet has a new PSN, a resent one too, so an acknowledgement is never ambiguous and a lost
// retransmission is found like any other loss. There is no RTO: silence triggers a header-only
// probe, whose SACK shows what is missing. So no payload is resent to a peer that is merely slow,
// and a probe can go after as little as two RTTs.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/fixed_queue.h"
#include "common/transport/rtt_estimator.h"
#include "common/wire/header.h"

namespace weir {

// A packet counts as lost, and not reordered, once a PSN this much higher is acknowledged.
inline constexpr int64_t kReorderPackets = 3;

// What a packet delivers reliably. `number` is that of its chunk, collective or credit.
struct Item {
  Kind kind = Kind::kAck;
  int64_t number = 0;
  uint32_t message = 0;  // or collective, in its wire form
  Portion portion = Portion::kWhole;
  uint8_t empty_chunks = 0;  // if the packet is lost, each becomes an item of its own
};

class SendWindow {
 public:
  // The items that are in flight, or lost and not yet taken for resending.
  size_t size() const { return sent_.size() + lost_.size(); }
  size_t in_flight() const { return sent_.size(); }
  size_t lost() const { return lost_.size(); }
  const RttEstimator& rtt() const { return rtt_; }
  RttEstimator& rtt() { return rtt_; }
  // On such a path, an extra header in each RTT costs far less than the RTTs that it may save.
  bool is_long_and_lossy() const { return has_ever_lost_ && rtt_.least() >= kLongRtt; }

  // Whether the next item should ask for an ACK at once: if the pause before it was long enough to
  // draw a probe. That measures the RTT, and in a sparse stream it saves a probe after each item.
  bool ends_pause(Time now) {
    if (last_item_sent_ > now - rtt_.upper_bound()) return false;
    const auto burst = static_cast<size_t>(next_psn_ - std::exchange(burst_start_, next_psn_));
    return last_item_sent_ <= now - probe_timeout(burst);
  }

  Psn send_untracked() { return std::exchange(next_psn_, next_psn_ + 1); }
  Psn send(const Item& item, Time now) {
    sent_.add_growing() = {next_psn_, now,          item.number,      item.message,
                           item.kind, item.portion, item.empty_chunks};
    last_sent_ = last_item_sent_ = now;
    return send_untracked();
  }
  Psn send_probe(Time now);
  void postpone_probe(Time now) { last_sent_ = now; }

  // Applies a SACK, and returns any RTT sample. It `is_prompt` if the peer sent it at once.
  std::optional<RttSample> acknowledge(uint32_t wire_psn, uint64_t bits, bool is_prompt, Time now);

  // How long probes have gone unanswered. It leaves out any time that this node was suspended.
  Duration silence() const { return silence_; }

  bool has_unacknowledged(Kind kind, uint32_t message) const;

  // Declares all packets in flight lost, for when the peer is known to have read none.
  void lose_all();
  bool has_lost() const { return !lost_.empty(); }
  Item take_lost() { return lost_.pop(); }

  // Retires the oldest packets that are acknowledged or, by now, lost.
  void settle(Time now);
  Time loss_due() const;
  Time probe_due() const { return sent_.empty() ? kNever : last_sent_ + probe_interval(); }

 private:
  static constexpr Duration kLongRtt = std::chrono::microseconds(500);

  struct Sent {
    Psn psn;
    Time time{};
    // An Item's fields, without its padding.
    int64_t number = 0;
    uint32_t message = 0;
    Kind kind{};
    Portion portion{};
    uint8_t empty_chunks = 0;
    bool acknowledged = false;

    Item item() const { return {kind, number, message, portion}; }
  };

  Time mark_acknowledged(Psn newest, uint64_t bits);
  void lose(const Sent& sent);
  Duration probe_timeout(size_t burst) const;
  Duration probe_interval() const;

  FixedQueue<Sent> sent_{1};
  FixedQueue<Item> lost_{1};
  RttEstimator rtt_;
  Psn next_psn_;
  Psn highest_acknowledged_{-1};
  Psn last_probe_{-1};
  Psn burst_start_;
  Time last_probe_sent_{};
  Time last_sent_{};
  Time last_item_sent_{Time::min()};
  Duration silence_{};
  unsigned unanswered_probes_ = 0;
  bool has_ever_lost_ = false;
};

}  // namespace weir
