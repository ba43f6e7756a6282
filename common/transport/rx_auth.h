// Authenticates every received frame, after the ICRC check. In a fabric with keys, it drops frames
// that are in the clear or under a foreign key. It decrypts control messages and hellos itself, and
// leaves a connection's frames to that connection.
//
// The main core owns it. Worker cores call `admit` for lanes' frames, which must change no state.
// It allocates state for a peer only once the peer has proved a key, or this node has sent to it.
#pragma once

#include "common/fabric/graph.h"
#include "common/transport/keyring.h"
#include "common/transport/pairing.h"
#include "common/transport/refusal.h"

namespace weir {

class RxAuth final : public KeyProvider {
 public:
  // The graph must outlive this object.
  RxAuth(const Fabric& fabric, const Graph& graph, const Node& self, const Secrets& secrets);
  RxAuth(const RxAuth&) = delete;
  RxAuth& operator=(const RxAuth&) = delete;

  // Null in a fabric without keys.
  KeyProvider* key_provider() { return has_keys_ ? this : nullptr; }
  bool holds_key_of(TenantId tenant) { return keyring_.find(tenant) != nullptr; }

  // Returns false if the frame was consumed here, or dropped and counted.
  bool admit(Ports& ports, RxPacket& packet);
  // The refusal, if that was the last thing that the peer sent to this tenant.
  std::optional<Refusal> refusal_by(Ipv4 peer, TenantId tenant) const;

  TenantKey& key_of(TenantId tenant) override;
  void send_control(Ports& ports, const Route& route, ConstBytes message) override;
  void send_hello(Ports& ports, PortId port, Ipv4 neighbour, ConstBytes hello) override;

 private:
  using PairingKey = std::tuple<Ipv4, TenantId, Kind>;

  TenantKey* key_for(Ipv4 peer, TenantId tenant, Kind kind);
  bool is_from_neighbour(const RxPacket& packet) const;
  std::optional<Refusal> find_refusal(const RxPacket& packet);
  void refuse(Ports& ports, const RxPacket& packet, Refusal refusal) const;
  void note_refusal(Ports& ports, const RxPacket& packet);
  bool open(Ports& ports, RxPacket& packet);
  void send(Ports& ports, const Route& route, Kind kind, ConstBytes message);

  const Graph& graph_;
  Address address_;
  uint16_t udp_port_;
  bool has_keys_;
  bool is_switch_;
  Keyring keyring_;
  std::map<PairingKey, Pairing> pairings_;
  // The tenant whose key seals hellos, by neighbour. Any key that both ends hold will do.
  std::map<Ipv4, TenantId> link_tenants_;
  std::vector<std::optional<std::pair<Ipv4, Refusal>>> refusals_;  // the latest, by tenant
};

}  // namespace weir
