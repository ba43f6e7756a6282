// The security associations for control messages, or hellos, between two nodes for one tenant.
// Unlike a connection, a pairing survives the peer's restart: a spare association then takes over.
//
// Only a frame that echoes the spare's fresh salt can replace the current association. So a
// replayed frame can draw an answer, but changes no state.
#pragma once

#include "common/transport/association.h"

namespace weir {

class Pairing {
 public:
  Pairing(TenantKey& key, Kind kind) : key_(key), kind_(kind), spare_(key) {}

  // Before the handshake, this sends a greeting, and holds the latest message until the answer.
  void send(Ports& ports, const Route& route, ConstBytes message);
  // Returns whether the frame has a fresh message. If not, it was a handshake or a counted drop.
  bool receive(Ports& ports, RxPacket& packet);

 private:
  bool take_over(Ports& ports, RxPacket& packet);
  void receive_unassociated(Ports& ports, RxPacket& packet);

  TenantKey& key_;
  Kind kind_;
  std::optional<Association> current_;
  Association spare_;
  std::vector<uint8_t> waiting_;
};

}  // namespace weir
