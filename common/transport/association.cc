#include "common/transport/association.h"

namespace weir {

Association::Association(TenantKey& tenant)
    : key_id_(tenant.id()),
      salt_(tenant.fresh_salt()),
      counter_(tenant.suite()),
      sending_(tenant),
      opener_(tenant) {}

Sealer Association::next_sealer(const Header& header, Salt receiver) {
  const Seal seal{key_id_, salt_, receiver, counter_.take()};
  return {sending_.cipher_for(KeyScope::of(header, seal)), seal};
}

void Association::send(Ports& ports, const Route& route, Envelope envelope, ConstBytes payload) {
  if (!has_peer()) return answer(ports, route, envelope.header, kNoSalt);
  envelope.header.sealing = Sealing::kOwn;
  send_sealed(ports, route, envelope, next_sealer(envelope.header, peer_), payload);
}

void Association::send(Ports& ports, const Route& route, Envelope envelope,
                       const SharedPayload& payload) {
  if (!payload.is_sealed || !has_peer())
    return send(ports, route, envelope, payload.packet.bytes());
  envelope.header.sealing = Sealing::kGroup;
  send_sealed(ports, route, envelope, next_sealer(envelope.header, peer_), payload);
}

void Association::answer(Ports& ports, const Route& route, Header header, Salt greeter) {
  // Keep only the fields that identify the connection, so that the frame cannot pass for a chunk.
  header = {.kind = header.kind < Kind::kControl ? Kind::kAck : header.kind,
            .epoch = header.epoch,
            .lane = header.lane,
            .sender = header.sender,
            .sealing = Sealing::kHandshake};
  send_sealed(ports, route, {.header = header}, next_sealer(header, greeter), ConstBytes());
}

std::optional<Drop> Association::open(RxPacket& packet) {
  const Seal seal = packet.sealed.seal();
  ReplayWindow& window = windows_[index_of(packet.envelope.header.traffic)];
  if (!is_authentic(packet)) return Drop::kBadTag;
  if (window.has_seen(seal.counter)) return Drop::kReplayed;
  window.note(seal.counter);
  peer_ = seal.sender;
  return {};
}

}  // namespace weir
