// Building and sending Weir frames.
#pragma once

#include <optional>

#include "common/kernels/crc.h"
#include "common/wire/engine.h"
#include "common/wire/flow.h"
#include "common/wire/header.h"
#include "common/wire/key_provider.h"
#include "common/wire/seal.h"

namespace weir {

class PortChooser {
 public:
  virtual ~PortChooser() = default;

  // Empty if there is no route to the peer.
  virtual std::optional<PortId> port_to(Ipv4 peer, uint16_t flow) const = 0;
};

// All that a frame needs to reach one queue pair of one peer.
struct Route {
  PortId port{};  // used if there is no chooser, or it has no route
  Address local;
  Address remote;
  std::optional<uint16_t> vlan;
  uint16_t udp_port = kRoceUdpPort;
  QueuePair queue_pair = kControlQueuePair;
  const PortChooser* chooser = nullptr;
  KeyProvider* key_provider = nullptr;  // null in a fabric without keys
  TenantId tenant = kNoTenant;

  bool operator==(const Route&) const = default;

  // A frame to this same node crosses no wire, so it needs neither an ICRC nor encryption.
  bool is_loopback() const { return remote.ip == local.ip; }
  bool is_sealed() const { return key_provider != nullptr && !is_loopback(); }

  PortId port_for(uint16_t flow) const {
    return chooser == nullptr ? port : chooser->port_to(remote.ip, flow).value_or(port);
  }
};

// The BTH's fields that change from frame to frame, and the Weir header.
struct Envelope {
  uint32_t psn = 0;
  bool ack_request = false;
  Header header;
  bool is_marked = false;  // on receive: the frame has an ECN CE mark
};

// A payload that many frames share. Its part of the ICRC is computed once, and it is encrypted at
// most once.
struct SharedPayload {
  SharedPayload() = default;
  explicit SharedPayload(Packet payload) : packet(std::move(payload)) {}

  size_t size() const { return packet.size(); }
  const Packet& on_wire() const { return sealed_copy ? sealed_copy : packet; }

  Packet packet;  // once sealed, ciphertext, unless `sealed_copy` holds that
  Packet sealed_copy;
  std::optional<GroupSeal> seal;
  mutable std::optional<CrcSuffix> crc;
};

// If no buffer is free, the frame is counted as dropped, and recovered like any lost frame.
void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                ConstBytes payload = {});
void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                const SharedPayload& payload);

// `envelope.header.sealing` selects the trailer. A shared payload must already have its GroupSeal.
void send_sealed(Ports& ports, const Route& route, const Envelope& envelope, const Sealer& sealer,
                 ConstBytes payload);
void send_sealed(Ports& ports, const Route& route, const Envelope& envelope, const Sealer& sealer,
                 const SharedPayload& payload);

}  // namespace weir
