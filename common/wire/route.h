// Building and sending Weir frames.
#pragma once

#include <optional>

#include "common/packet/core.h"
#include "common/wire/crc.h"
#include "common/wire/flow.h"
#include "common/wire/header.h"

namespace weir {

class PortChooser {
 public:
  virtual ~PortChooser() = default;

  // Empty if it knows no way.
  virtual std::optional<PortId> port_to(Ipv4 peer, uint16_t flow) const = 0;
};

// All that a frame needs to reach one queue pair of one peer.
struct Route {
  PortId port{};  // unless the chooser knows better
  Address local;
  Address remote;
  std::optional<uint16_t> vlan;
  uint16_t udp_port = kRoceUdpPort;
  QueuePair queue_pair = kControlQueuePair;
  const PortChooser* chooser = nullptr;

  bool operator==(const Route&) const = default;

  PortId port_for(uint16_t flow) const {
    return chooser == nullptr ? port : chooser->port_to(remote.ip, flow).value_or(port);
  }
};

// The BTH's fields that change from frame to frame, and the Weir header.
struct Envelope {
  uint32_t psn = 0;
  bool ack_request = false;
  Header header;
  bool is_marked = false;  // on arrival: it has met congestion
};

// A payload for many frames, whose part of the ICRC is computed once.
struct SharedPayload {
  SharedPayload() = default;
  explicit SharedPayload(Packet payload);

  size_t size() const { return packet.size(); }

  Packet packet;
  CrcSuffix crc;
};

// With no buffer left the frame is counted as dropped, and recovered like any lost frame.
void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                ConstBytes payload = {});
void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                const SharedPayload& payload);

}  // namespace weir
