#include "host/datapath/peer_link.h"

namespace weir {

bool PeerLink::receive(RxPacket& packet, Time now) {
  const Connection::Arrival arrival = connection_.open(packet);
  if (arrival != Connection::Arrival::kOpen) return arrival == Connection::Arrival::kHandshake;
  const auto refusal = take(packet);
  if (refusal) counters_.drop(*refusal);
  if (refusal && refusal != Drop::kDuplicate) return true;
  connection_.take_acknowledgements(packet.envelope.header, now);
  connection_.acknowledge(packet.envelope, now);
  return true;
}

std::optional<Drop> PeerLink::take(const RxPacket& packet) {
  const Header& header = packet.envelope.header;
  switch (header.kind) {
    case Kind::kAck:
      return {};
    case Kind::kReady:
      return outbox_.take_ready(header);
    case Kind::kPiece:
      return inbox_.take_piece(packet);
    case Kind::kProgress:
    case Kind::kDone:
      return outbox_.take_progress(header);
    default:
      return Drop::kMalformed;
  }
}

Time PeerLink::transmit(Time now) {
  connection_.recover(now, [&](Item item) {
    item.kind == Kind::kPiece ? outbox_.resend(item, now) : inbox_.resend(item);
  });
  inbox_.transmit(now);
  const bool has_more = outbox_.transmit(now);
  connection_.send_ack_if_due({}, false, now);
  return has_more ? now : connection_.deadline();
}

}  // namespace weir
