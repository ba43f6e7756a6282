// Keys for the control messages, or the hellos, between two nodes for one tenant. Unlike a
// connection it outlives its peer's restarts, so it keeps a spare association to take over.
//
// Only a frame that names the spare's salt can replace the present association. A replayed frame
// can therefore draw an answer, but changes nothing.
#pragma once

#include "common/transport/association.h"

namespace weir {

class Pairing {
 public:
  Pairing(TenantKey& key, Kind kind) : key_(key), kind_(kind), spare_(key) {}

  // With no association yet, it greets the peer, and keeps the latest message for the answer.
  void send(Ports& ports, const Route& route, ConstBytes message);
  // Returns whether a fresh message has come. If not, the frame was a handshake's or is counted.
  bool receive(Ports& ports, RxPacket& packet);

 private:
  bool take_over(Ports& ports, RxPacket& packet);
  void meet_stranger(Ports& ports, RxPacket& packet);

  TenantKey& key_;
  Kind kind_;
  std::optional<Association> present_;
  Association spare_;
  std::vector<uint8_t> waiting_;
};

}  // namespace weir
