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
  if (!current_) waiting_.assign(message.begin(), message.end());
  (current_ ? *current_ : spare_).send(ports, route, {.header = {.kind = kind_}}, message);
}

bool Pairing::receive(Ports& ports, RxPacket& packet) {
  const Seal seal = packet.sealed.seal();
  if (current_ && current_->is_named_by(seal)) {
    return opens(*current_, packet, ports.counters()) && !packet.is_handshake();
  }
  if (spare_.is_named_by(seal)) return take_over(ports, packet);
  receive_unassociated(ports, packet);
  return false;
}

bool Pairing::take_over(Ports& ports, RxPacket& packet) {
  if (!opens(spare_, packet, ports.counters())) return false;
  current_ = std::exchange(spare_, Association(key_));
  const std::vector<uint8_t> waiting = std::exchange(waiting_, {});
  if (!packet.is_handshake()) return true;
  // The peer completes its handshake only when a frame echoes its salt, so always send one.
  waiting.empty() ? current_->answer(ports, packet.reply_route, {.kind = kind_}, current_->peer())
                  : send(ports, packet.reply_route, waiting);
  return false;
}

// Handles a frame for neither association. An answer never draws an answer, which could loop.
void Pairing::receive_unassociated(Ports& ports, RxPacket& packet) {
  const Seal seal = packet.sealed.seal();
  const Route& route = packet.reply_route;
  if (!spare_.is_authentic(packet)) return ports.counters().drop(Drop::kBadTag);
  if (packet.is_handshake() && seal.receiver != kNoSalt) {
    const bool has_lost_ours = current_ && seal.receiver == current_->salt();
    return has_lost_ours ? spare_.answer(ports, route, {.kind = kind_}, kNoSalt)
                         : ports.counters().drop(Drop::kStale);
  }
  if (!packet.is_handshake()) ports.counters().drop(Drop::kStale);
  const bool is_peer = current_ && seal.sender == current_->peer() && packet.is_handshake();
  (is_peer ? *current_ : spare_).answer(ports, route, {.kind = kind_}, seal.sender);
}

}  // namespace weir
