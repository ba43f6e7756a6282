#include "common/seal/pairing.h"

namespace weir {
namespace {

bool opens(Association& association, Message& message, Counters& counters) {
  const auto refusal = association.open(message);
  if (refusal) counters.drop(*refusal);
  return !refusal;
}

}  // namespace

void Pairing::send(Ports& ports, const Route& route, ConstBytes message) {
  if (!present_) waiting_.assign(message.begin(), message.end());
  (present_ ? *present_ : spare_).send(ports, route, {.header = {.kind = kind_}}, message);
}

bool Pairing::receive(Ports& ports, Message& message) {
  const Seal seal = message.sealed.seal();
  if (present_ && present_->is_named_by(seal)) {
    return opens(*present_, message, ports.counters()) && !message.is_handshake();
  }
  if (spare_.is_named_by(seal)) return take_over(ports, message);
  meet_stranger(ports, message);
  return false;
}

bool Pairing::take_over(Ports& ports, Message& message) {
  if (!opens(spare_, message, ports.counters())) return false;
  present_ = std::exchange(spare_, Association(key_));
  const std::vector<uint8_t> waiting = std::exchange(waiting_, {});
  if (!message.is_handshake()) return true;
  // The peer has yet to see its own salt come back.
  waiting.empty() ? present_->answer(ports, message.reply_route, {.kind = kind_}, present_->peer())
                  : send(ports, message.reply_route, waiting);
  return false;
}

// An answer is never answered, or two nodes could keep each other busy for good.
void Pairing::meet_stranger(Ports& ports, Message& message) {
  const Seal seal = message.sealed.seal();
  const Route& route = message.reply_route;
  if (!spare_.is_authentic(message)) return ports.counters().drop(Drop::kBadTag);
  if (message.is_handshake() && seal.receiver != kNoSalt) {
    const bool has_lost_ours = present_ && seal.receiver == present_->salt();
    return has_lost_ours ? spare_.answer(ports, route, {.kind = kind_}, kNoSalt)
                         : ports.counters().drop(Drop::kStale);
  }
  if (!message.is_handshake()) ports.counters().drop(Drop::kStale);
  const bool is_peer = present_ && seal.sender == present_->peer() && message.is_handshake();
  (is_peer ? *present_ : spare_).answer(ports, route, {.kind = kind_}, seal.sender);
}

}  // namespace weir
