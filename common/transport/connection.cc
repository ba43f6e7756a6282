#include "common/transport/connection.h"

namespace weir {
namespace {

// A paced sender requests this many immediate ACKs per RTT, for RTT samples free of ACK delay.
constexpr double kAcksPerRtt = 4;

}  // namespace

Connection::Connection(Ports& ports, const Route& route, const Plan& plan, uint16_t lane,
                       Rank sender)
    : ports_(ports),
      route_(route),
      association_(route.is_sealed()
                       ? std::make_unique<Association>(route.key_provider->key_of(route.tenant))
                       : nullptr),
      epoch_(plan.epoch),
      lane_(lane),
      sender_(sender),
      flow_control_(plan.flow_control),
      capacity_(2 * (size_t{plan.window_chunks} + kMaxOpenCollectives)),
      rate_(plan.payload_bytes) {}

Connection::Arrival Connection::open_sealed(RxPacket& packet) {
  std::optional<Drop> refusal = Drop::kStale;
  if (association_ && packet.sealed) {
    const Seal seal = packet.sealed.seal();
    const bool had_peer = association_->has_peer();
    if (association_->is_named_by(seal)) {
      refusal = association_->open(packet);
    } else if (packet.is_handshake() && seal.receiver == kNoSalt) {
      refusal = take_greeting(packet, seal.sender);
    }
    // Until now every frame was replaced by a greeting, so resend the control items.
    if (association_->has_peer() && !had_peer) send_window(TrafficClass::kControl).lose_all();
  }
  if (!refusal) return packet.is_handshake() ? Arrival::kHandshake : Arrival::kOpen;
  ports_.counters().drop(*refusal);
  return Arrival::kDropped;
}

std::optional<Drop> Connection::take_greeting(RxPacket& packet, Salt greeter) {
  if (!association_->has_peer()) {
    if (!association_->is_authentic(packet)) return Drop::kBadTag;
  } else if (greeter != association_->peer()) {
    return Drop::kStale;
  } else if (const auto refusal = association_->open(packet)) {
    return refusal;
  }
  association_->answer(ports_, route_, {.epoch = epoch_, .lane = lane_, .sender = sender_},
                       greeter);
  return {};
}

void Connection::take_acknowledgements(const Header& header, Time now) {
  const size_t chunks = chunks_in_flight();
  const bool has_rtt_sample =
      send_window(header.ack_class).acknowledge(header.ack_psn, header.ack_bits, now);
  if (has_rtt_sample && header.ack_class != TrafficClass::kControl)
    last_sampled_ = header.ack_class;
  if (header.congestion_echo != marks_echoed_by_peer_)
    take_ecn_echo(header.congestion_echo, chunks, now);
}

void Connection::take_ecn_echo(uint16_t echo, size_t chunks, Time now) {
  const auto marks = static_cast<int16_t>(echo - marks_echoed_by_peer_);
  if (marks < 0) return;
  marks_echoed_by_peer_ = echo;
  if (rate_.note_marks(static_cast<unsigned>(marks), chunks, round_trip(), now)) {
    ++ports_.counters().rate_cuts;
  }
}

void Connection::acknowledge(const Envelope& envelope, Time now) {
  const Header& header = envelope.header;
  const bool needs_ack = header.kind != Kind::kAck;
  const bool is_marked = envelope.is_marked && is_data(header.kind);
  if (is_marked) ++marks_seen_;
  if (needs_ack) last_to_need_ack_ = header.traffic;
  classes_[index_of(header.traffic)].sack.record(envelope.psn, needs_ack,
                                                 envelope.ack_request || is_marked, now);
}

void Connection::acknowledge_followers(const Envelope& last, unsigned count, Time now) {
  if (count == 0) return;
  if (last.is_marked) marks_seen_ = static_cast<uint16_t>(marks_seen_ + count);
  classes_[index_of(last.header.traffic)].sack.record_followers(last.psn, count, now);
}

bool Connection::may_send(TrafficClass traffic, size_t awaited, Time now) {
  if (rate_.is_paced()) {
    const size_t in_flight = chunks_in_flight();
    const Time send_time =
        rate_.next_send_time(in_flight, awaited - std::min(awaited, in_flight), round_trip(), now);
    if (now < send_time) {
      paced_until_ = send_time;
      return false;
    }
  }
  return ports_.has_room(port()) && !is_paused(traffic);
}

void Connection::track(Envelope& envelope, int64_t number, size_t payload_bytes, Time now) {
  const Header& header = envelope.header;
  if (!is_data(header.kind)) {
    const Psn psn =
        send_window(TrafficClass::kControl).send({header.kind, number, header.collective}, now);
    return fill_envelope(TrafficClass::kControl, psn, envelope);
  }
  const TrafficClass traffic = class_for_data(flow_control_, header.is_forgivable);
  ++ports_.counters().chunks_sent;
  if (rate_.note_sent(payload_bytes, round_trip(), now)) ++ports_.counters().rate_cuts;
  const Item item{header.kind, number, header.collective, header.portion, header.empty_chunks};
  fill_envelope(traffic, send_window(traffic).send(item, now), envelope);
  if (rate_.is_paced() && ++sent_without_request_ * kAcksPerRtt >= rate_.chunks_per_rtt()) {
    envelope.ack_request = true;
    sent_without_request_ = 0;
  }
}

void Connection::fill_envelope(TrafficClass traffic, Psn psn, Envelope& envelope) {
  envelope.psn = psn.wire();
  envelope.header.epoch = epoch_;
  envelope.header.lane = lane_;
  envelope.header.sender = sender_;
  envelope.header.traffic = traffic;
  envelope.header.congestion_echo = marks_seen_;
  envelope.header.ack_class = class_most_due();
  classes_[index_of(envelope.header.ack_class)].sack.report(envelope.header);
}

// The class whose ACK is due first. If none is due, the last is repeated in case it was lost.
TrafficClass Connection::class_most_due() const {
  size_t most = index_of(last_to_need_ack_);
  for (size_t index = 0; index < classes_.size(); ++index) {
    if (classes_[index].sack.ack_due() < classes_[most].sack.ack_due()) most = index;
  }
  return static_cast<TrafficClass>(most);
}

void Connection::send_ack_if_due(const Header& header, bool force, Time now) {
  if (now >= paced_until_) paced_until_ = kNever;
  using enum TrafficClass;
  for (const TrafficClass traffic : {kControl, kLossless, kLossy}) {
    if (now >= send_window(traffic).probe_due()) probe(traffic, header, now);
  }
  while (std::exchange(force, false) ||
         now >= classes_[index_of(class_most_due())].sack.ack_due()) {
    Envelope envelope{.header = header};
    fill_envelope(TrafficClass::kControl, send_window(TrafficClass::kControl).send_untracked(),
                  envelope);
    emit(envelope);
  }
}

// A probe uses the class of the packets that it asks about, so that it cannot overtake them.
void Connection::probe(TrafficClass traffic, const Header& header, Time now) {
  if (is_paused(traffic)) return send_window(traffic).postpone_probe(now);
  Envelope envelope{.ack_request = true, .header = header};
  fill_envelope(traffic, send_window(traffic).send_probe(now), envelope);
  ++ports_.counters().probes;
  emit(envelope);
}

Time Connection::deadline() const {
  Time deadline = paced_until_;
  for (const ClassState& state : classes_) {
    deadline = std::min(deadline, state.sack.ack_due());
    if (state.send_window.size() == 0) continue;
    deadline = std::min({deadline, state.send_window.loss_due(), state.send_window.probe_due()});
  }
  return deadline;
}

}  // namespace weir
