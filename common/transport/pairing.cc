#include "common/transport/pairing.h"

namespace weir {
namespace {

bool opens(Association& association, RxPacket& packet, Counters& counters) {
  const auto refusal = association.open(packet);
  if (refusal) counters.drop(*refusal);
  return !refusal;
}

}  // namespace

void Pairing::send(Ports& ports, const Route& route, ConstBytes message) {
  if (!present_) waiting_.assign(message.begin(), message.end());
  (present_ ? *present_ : spare_).send(ports, route, {.header = {.kind = kind_}}, message);
}

bool Pairing::receive(Ports& ports, RxPacket& packet) {
  const Seal seal = packet.sealed.seal();
  if (present_ && present_->is_named_by(seal)) {
    return opens(*present_, packet, ports.counters()) && !packet.is_handshake();
  }
  if (spare_.is_named_by(seal)) return take_over(ports, packet);
  meet_stranger(ports, packet);
  return false;
}

bool Pairing::take_over(Ports& ports, RxPacket& packet) {
  if (!opens(spare_, packet, ports.counters())) return false;
  present_ = std::exchange(spare_, Association(key_));
  const std::vector<uint8_t> waiting = std::exchange(waiting_, {});
  if (!packet.is_handshake()) return true;
  // The peer completes its handshake only when a frame echoes its salt, so always send one.
  waiting.empty() ? present_->answer(ports, packet.reply_route, {.kind = kind_}, present_->peer())
                  : send(ports, packet.reply_route, waiting);
  return false;
}

// Handles a frame for neither association. An answer never draws an answer, which could loop.
void Pairing::meet_stranger(Ports& ports, RxPacket& packet) {
  const Seal seal = packet.sealed.seal();
  const Route& route = packet.reply_route;
  if (!spare_.is_authentic(packet)) return ports.counters().drop(Drop::kBadTag);
  if (packet.is_handshake() && seal.receiver != kNoSalt) {
    const bool has_lost_ours = present_ && seal.receiver == present_->salt();
    return has_lost_ours ? spare_.answer(ports, route, {.kind = kind_}, kNoSalt)
                         : ports.counters().drop(Drop::kStale);
  }
  if (!packet.is_handshake()) ports.counters().drop(Drop::kStale);
  const bool is_peer = present_ && seal.sender == present_->peer() && packet.is_handshake();
  (is_peer ? *present_ : spare_).answer(ports, route, {.kind = kind_}, seal.sender);
}

}  // namespace weir
