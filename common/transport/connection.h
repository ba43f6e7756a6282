// One end of a reliable connection, along a tree edge or between two ranks: selective repeat in
// both directions, and pacing. The lane's core owns it. It keeps no payloads: when an item is lost,
// the owner sends it again if it is still needed.
//
// Traffic classes overtake each other, so each has its own PSNs, send window and SACK state.
#pragma once

#include <algorithm>
#include <array>

#include "common/transport/association.h"
#include "common/transport/class_selector.h"
#include "common/transport/pacer.h"
#include "common/transport/sack_tracker.h"
#include "common/transport/send_window.h"
#include "common/wire/plan.h"
#include "common/wire/tx_run.h"

namespace weir {

class Connection {
 public:
  Connection(Ports& ports, const Route& route, const Plan& plan, uint16_t lane, Rank sender = 0);

  const Route& route() const { return route_; }

  // Authenticates and decrypts. Do not use the frame, or its payload, unless this returns kOpen.
  enum class Arrival : uint8_t { kDropped, kHandshake, kOpen };
  Arrival open(RxPacket& packet) {
    return association_ || packet.sealed ? open_sealed(packet) : Arrival::kOpen;
  }

  void take_acknowledgements(const Header& header, Time now);

  // Schedules an acknowledgement. Call this only for a packet that the peer need not resend.
  void acknowledge(const Envelope& envelope, Time now);

  // The same for the `count` followers of a run's first frame, of which `last` is the last.
  void acknowledge_followers(const Envelope& last, unsigned count, Time now);

  bool has_room() const { return ports_.has_room(port()); }
  bool can_send_header() const { return send_window(TrafficClass::kControl).size() < capacity_; }

  // If only pacing holds the chunk back, `deadline` says until when. A leaf passes in `awaited` how
  // many of its chunks have no result yet.
  bool can_send_chunk(Time now, size_t awaited = 0) {
    return send_window(data_class_.traffic()).size() < capacity_ && may_send(awaited, now);
  }
  Pacer& pacer() { return pacer_; }

  // Sends an item reliably. `payload` is absent, bytes, or a SharedPayload. The envelope is
  // completed in place, because copying a header that was just written would stall the CPU.
  template <class... Payload>
  void send(Envelope& envelope, int64_t number, Time now, const Payload&... payload) {
    track(envelope, number, (size_t{0} + ... + payload.size()), now);
    emit(envelope, payload...);
  }
  template <class... Payload>
  void send(const Header& header, int64_t number, Time now, const Payload&... payload) {
    Envelope envelope{.header = header};
    send(envelope, number, now, payload...);
    if (is_worth_repeating(header.kind)) emit(envelope, payload...);
  }

  // Sends more chunks like one that has just been sent. Until it ends, nothing else may be sent or
  // received on the connection. An item's number is its chunk's.
  class Run {
   public:
    Run(Connection& connection, const Envelope& first, size_t payload_bytes)
        : frames_(connection.ports_, connection.route_, first, payload_bytes),
          send_window_(connection.send_window(first.header.traffic)),
          room_(connection.capacity_ - std::min(connection.capacity_, send_window_.size())),
          counters_(connection.ports_.counters()),
          kind_(first.header.kind),
          collective_(first.header.collective) {}

    size_t payload_bytes() const { return frames_.payload_bytes(); }
    bool can_send_chunk() const { return room_ > 0 && frames_.has_room(); }
    void send(ChunkNumber chunk, const auto& payload, Time now) {
      --room_;
      ++counters_.chunks_sent;
      frames_.send(send_window_.send({kind_, chunk.index(), collective_}, now), chunk, payload);
    }

   private:
    TxRun frames_;
    SendWindow& send_window_;
    size_t room_;  // in the send window
    Counters& counters_;
    Kind kind_;
    uint32_t collective_;
  };
  // Whether a Run may follow this frame. Sealed and paced frames are built one by one.
  bool can_run_after(const Envelope& sent) const {
    return !association_ && !pacer_.is_paced() && sent.header.empty_chunks == 0 &&
           class_most_due() == sent.header.ack_class && ports_.has_fast_path();
  }

  // Calls `resend` with each lost item. Chunks wait for the pacer and for room on the port.
  template <class Resend>
  void recover(Time now, Resend resend) {
    for (ClassState& state : classes_) {
      if (state.send_window.size() == 0) continue;
      state.send_window.settle(now);
      const bool is_control = &state == &classes_[index_of(TrafficClass::kControl)];
      while (state.send_window.has_lost() && (is_control || take_lost_chunk(now)))
        resend(state.send_window.take_lost());
    }
  }
  // For a chunk that was sent again, as no loss budget covered it.
  void note_resent(size_t payload_bytes, Time now);

  bool has_lost() const { return any_send_window(&SendWindow::has_lost); }
  bool is_all_acknowledged() const { return !any_send_window(&SendWindow::size); }
  bool is_announcing(uint32_t collective) const {
    return send_window(TrafficClass::kControl).has_unacknowledged(Kind::kAnnounce, collective);
  }
  bool is_silent_for(Duration limit) const {
    return any_send_window([&](const SendWindow& window) { return window.silence() > limit; });
  }

  // Sends a bare header for each probe and acknowledgement that is due, and one if `force` is set.
  void send_ack_if_due(const Header& header, bool force, Time now);

  Time deadline() const;
  const RttEstimator& rtt() const { return send_window(data_class_.traffic()).rtt(); }

 private:
  struct ClassState {
    SendWindow send_window;
    SackTracker sack;
  };

  SendWindow& send_window(TrafficClass traffic) { return classes_[index_of(traffic)].send_window; }
  const SendWindow& send_window(TrafficClass traffic) const {
    return classes_[index_of(traffic)].send_window;
  }

  template <class Test>
  bool any_send_window(Test test) const {
    return std::ranges::any_of(classes_, test, &ClassState::send_window);
  }

  template <class... Payload>
  void emit(const Envelope& envelope, const Payload&... payload) {
    association_ ? association_->send(ports_, route_, envelope, payload...)
                 : send_frame(ports_, route_, envelope, payload...);
  }
  Arrival open_sealed(RxPacket& packet);
  std::optional<Drop> take_greeting(RxPacket& packet, Salt greeter);

  PortId port() const { return route_.port_for(flow_of_lane(lane_)); }
  bool is_paused(TrafficClass traffic) const {
    return traffic == TrafficClass::kLossless && ports_.is_paused(port());
  }
  size_t chunks_in_flight() const {
    return send_window(TrafficClass::kLossless).in_flight() +
           send_window(TrafficClass::kLossy).in_flight();
  }
  size_t chunks_lost() const {
    return send_window(TrafficClass::kLossless).lost() + send_window(TrafficClass::kLossy).lost();
  }
  // Nothing moves until an announcement and its credit have come, so those may go twice.
  bool is_worth_repeating(Kind kind) const {
    return (kind == Kind::kAnnounce || kind == Kind::kCredit) &&
           send_window(data_class_.traffic()).is_long_and_lossy();
  }
  bool may_send(size_t awaited, Time now);
  void take_rtt_sample(TrafficClass traffic, RttSample sample);
  bool take_lost_chunk(Time now);
  void track(Envelope& envelope, int64_t number, size_t payload_bytes, Time now);
  void fill_envelope(TrafficClass traffic, Psn psn, Envelope& envelope);
  void probe(TrafficClass traffic, const Header& header, Time now);
  TrafficClass class_most_due() const;

  Ports& ports_;
  Route route_;
  std::unique_ptr<Association> association_;  // null unless frames are sealed
  Epoch epoch_;
  uint16_t lane_;
  Rank sender_;
  size_t capacity_;
  std::array<ClassState, kTrafficClasses> classes_;
  ClassSelector data_class_;
  Pacer pacer_;
  Time paced_until_ = kNever;  // set while a chunk waits for the pacer
  size_t losses_noted_ = 0;    // of the chunks that wait to be resent
  bool has_rtt_ = false;
  bool is_congested_ = false;  // the latest losses were a full queue's
  bool owes_trial_ = false;    // a probe of the lossless class
  TrafficClass last_to_need_ack_ = TrafficClass::kControl;
  uint16_t sent_without_request_ = 0;
  uint16_t marks_seen_ = 0;
  uint16_t marks_echoed_by_peer_ = 0;
};

}  // namespace weir
