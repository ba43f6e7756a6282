#include "common/transport/connection.h"

namespace weir {
namespace {

// All that a frame has besides its payload, with its framing on the wire.
constexpr size_t kOverheadBytes = 156;

}  // namespace

Connection::Connection(Ports& ports, const Route& route, const Plan& plan, uint16_t lane,
                       Rank sender)
    : ports_(ports),
      route_(route),
      epoch_(plan.epoch),
      lane_(lane),
      sender_(sender),
      flow_control_(plan.flow_control),
      capacity_(2 * (size_t{plan.window_chunks} + kMaxOpenCollectives)),
      rate_(plan.payload_bytes) {}

void Connection::take_acknowledgements(const Header& header, Time now) {
  // First, while the flight still shows how much was on its way.
  if (header.congestion_echo != marks_echoed_by_peer_) take_echo(header.congestion_echo, now);
  flight(header.ack_class).acknowledge(header.ack_psn, header.ack_bits, now);
}

void Connection::take_echo(uint16_t echo, Time now) {
  if (static_cast<int16_t>(echo - marks_echoed_by_peer_) < 0) return;
  marks_echoed_by_peer_ = echo;
  const size_t chunks =
      flight(TrafficClass::kLossless).size() + flight(TrafficClass::kLossy).size();
  if (rate_.note_congestion(chunks, flight(last_data_sent_).round_trip(), now)) {
    ++ports_.counters().rate_cuts;
  }
}

void Connection::acknowledge(const Envelope& envelope, Time now) {
  const Header& header = envelope.header;
  const bool needs_ack = header.kind != Kind::kAck;
  const bool is_marked = envelope.is_marked && is_data(header.kind);
  if (is_marked) ++marks_seen_;
  if (needs_ack) last_to_need_ack_ = header.traffic;
  tracks_[index_of(header.traffic)].arrivals.record(envelope.psn, needs_ack,
                                                    envelope.ack_request || is_marked, now);
}

bool Connection::has_way_for(TrafficClass traffic, Time now) {
  if (now < rate_.next_send()) {
    paced_until_ = rate_.next_send();
    return false;
  }
  return ports_.has_room(route_.port) && !is_paused(traffic);
}

Envelope Connection::track(const Header& header, int64_t number, size_t payload_bytes, Time now) {
  TrafficClass traffic = TrafficClass::kControl;
  if (is_data(header.kind)) {
    traffic = last_data_sent_ = class_for_data(flow_control_, header.is_forgivable);
    rate_.note_sent(payload_bytes + kOverheadBytes, flight(traffic).round_trip(), now);
  }
  return seal(traffic, flight(traffic).send({header.kind, number, header.collective}, now), header);
}

Envelope Connection::seal(TrafficClass traffic, Psn psn, const Header& header) {
  Envelope envelope{.psn = psn.wire(), .header = header};
  envelope.header.epoch = epoch_;
  envelope.header.lane = lane_;
  envelope.header.sender = sender_;
  envelope.header.traffic = traffic;
  envelope.header.congestion_echo = marks_seen_;
  envelope.header.ack_class = class_most_due();
  tracks_[index_of(envelope.header.ack_class)].arrivals.report(envelope.header);
  return envelope;
}

// With none due, the latest acknowledgement is repeated, in case it was lost.
TrafficClass Connection::class_most_due() const {
  size_t most = index_of(last_to_need_ack_);
  for (size_t index = 0; index < tracks_.size(); ++index) {
    if (tracks_[index].arrivals.ack_due() < tracks_[most].arrivals.ack_due()) most = index;
  }
  return static_cast<TrafficClass>(most);
}

void Connection::send_ack_if_due(const Header& header, bool force, Time now) {
  if (now >= paced_until_) paced_until_ = kNever;
  for (size_t index = 0; index < tracks_.size(); ++index) {
    if (now >= tracks_[index].flight.probe_due())
      probe(static_cast<TrafficClass>(index), header, now);
  }
  while (std::exchange(force, false) ||
         now >= tracks_[index_of(class_most_due())].arrivals.ack_due()) {
    const Psn psn = flight(TrafficClass::kControl).send_untracked();
    send_frame(ports_, route_, seal(TrafficClass::kControl, psn, header));
  }
}

// A probe goes behind the packets that it asks after.
void Connection::probe(TrafficClass traffic, const Header& header, Time now) {
  if (is_paused(traffic)) return flight(traffic).postpone_probe(now);
  Envelope envelope = seal(traffic, flight(traffic).send_probe(now), header);
  envelope.ack_request = true;
  ++ports_.counters().probes;
  send_frame(ports_, route_, envelope);
}

Time Connection::deadline() const {
  Time deadline = paced_until_;
  for (const Track& track : tracks_) {
    deadline = std::min(deadline, track.arrivals.ack_due());
    if (track.flight.size() == 0) continue;
    deadline = std::min({deadline, track.flight.loss_due(), track.flight.probe_due()});
  }
  return deadline;
}

}  // namespace weir
