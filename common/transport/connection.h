// One end of an edge of a lane's tree, or of a pair of ranks: selective repeat both ways.
// The core that owns the lane owns the connection. It keeps no payloads: when an item is lost,
// the owner sends it again if it still matters.
#pragma once

#include <algorithm>

#include "common/transport/arrivals.h"
#include "common/transport/flight.h"
#include "common/wire/plan.h"
#include "common/wire/route.h"

namespace weir {

class Connection {
 public:
  Connection(Ports& ports, const Route& route, const Plan& plan, uint16_t lane, Rank sender = 0)
      : ports_(ports),
        route_(route),
        epoch_(plan.epoch),
        lane_(lane),
        sender_(sender),
        flight_(2 * (size_t{plan.window_chunks} + kMaxOpenCollectives)) {}

  const Route& route() const { return route_; }

  void take_acknowledgements(const Header& header, Time now) {
    flight_.acknowledge(header.ack_psn, header.ack_bits, now);
  }

  // Call this only for a packet that need not be sent again.
  void acknowledge(const Envelope& envelope, Time now) {
    arrivals_.record(envelope.psn, envelope.header.kind != Kind::kAck, envelope.ack_request, now);
  }

  bool can_send_header() const { return flight_.has_room(); }
  bool can_send_chunk() const { return flight_.has_room() && ports_.has_room(route_.port); }

  // Sends an item that must arrive. `payload` is absent, bytes, or a SharedPayload.
  template <class... Payload>
  void send(const Header& header, int64_t number, Time now, const Payload&... payload) {
    const Psn psn = flight_.send({header.kind, number, header.collective}, now);
    send_frame(ports_, route_, seal(psn, header), payload...);
  }

  // Calls `resend` with each lost item, while the port has room.
  template <class Resend>
  void recover(Time now, Resend resend) {
    flight_.settle(now);
    while (flight_.has_lost() && ports_.has_room(route_.port)) resend(flight_.take_lost());
  }
  bool has_lost() const { return flight_.has_lost(); }
  bool is_all_acknowledged() const { return flight_.is_empty(); }
  bool is_cut_off() const { return flight_.is_unanswered(); }

  // Sends a bare header if a probe or an acknowledgement is due, or if `force` is set.
  void send_ack_if_due(const Header& header, bool force, Time now) {
    const bool probing = now >= flight_.probe_due();
    if (!probing && !force && now < arrivals_.ack_due()) return;
    Envelope envelope = seal(probing ? flight_.send_probe(now) : flight_.send_untracked(), header);
    envelope.ack_request = probing;
    if (probing) ++ports_.counters().probes;
    send_frame(ports_, route_, envelope);
  }

  Time deadline() const {
    return std::min({arrivals_.ack_due(), flight_.loss_due(), flight_.probe_due()});
  }

 private:
  Envelope seal(Psn psn, const Header& header) {
    Envelope envelope{.psn = psn.wire(), .header = header};
    envelope.header.epoch = epoch_;
    envelope.header.lane = lane_;
    envelope.header.sender = sender_;
    arrivals_.report(envelope.header);
    return envelope;
  }

  Ports& ports_;
  Route route_;
  Epoch epoch_;
  uint16_t lane_;
  Rank sender_;
  Flight flight_;
  Arrivals arrivals_;
};

}  // namespace weir
