// The receive path for frames addressed to this node. It answers ARP and ping, and parses Weir
// frames into RxPackets. Nothing behind it sees a byte from the wire whose ICRC has not passed.
#pragma once

#include <optional>

#include "common/wire/frame_builder.h"
#include "common/wire/hello.h"

namespace weir {

class RxRun;

struct RxPacket {
  // User-provided, so that value-initialisation does not first zero the whole struct.
  RxPacket() {}       // NOLINT(modernize-use-equals-default)
  Route reply_route;  // to the sender's control queue pair
  QueuePair queue_pair{};
  Envelope envelope;
  Packet payload;  // in a sealed frame, ciphertext until RxAuth decrypts it
  SealedParts sealed;
  bool is_looped = false;  // it came through the agent's loopback port
  RxRun* run = nullptr;    // the frames that follow it, for `next_in_run`

  bool is_handshake() const { return envelope.header.sealing == Sealing::kHandshake; }
  // No switch forwards a link-local frame, so its sender is the neighbour on that link.
  bool is_link_local() const { return reply_route.remote.mac == kHelloAddress; }
};

class Endpoint {
 public:
  // Replies leave by the port that `chooser` picks, or else by their request's ingress port.
  Endpoint(const Address& address, uint16_t udp_port, Ports& ports,
           const PortChooser* chooser = nullptr, std::optional<PortId> loopback = {})
      : address_(address),
        udp_port_(udp_port),
        ports_(ports),
        chooser_(chooser),
        loopback_(loopback) {}

  // Whether the frame is for this node, rather than one to forward or ignore.
  bool is_addressed(const Ethernet& ethernet, ConstBytes frame) const;

  // Takes a frame that `is_addressed`. Empty if the frame was answered here, or dropped and
  // counted.
  std::optional<RxPacket> accept(PortId port, const Ethernet& ethernet, Packet frame);

 private:
  bool is_arp_request_for_us(const Ethernet& ethernet, ConstBytes frame) const;
  void answer_arp(PortId port, const Ethernet& ethernet, Packet frame);
  void answer_ping(PortId port, const Ethernet& ethernet, const Ipv4Packet& request);
  std::optional<RxPacket> read_packet(PortId port, const Ethernet& ethernet,
                                      const Ipv4Packet& packet, Packet frame);
  std::optional<Drop> read_weir(const Ipv4Packet& packet, RxPacket& rx) const;
  std::nullopt_t drop(Drop reason);

  Address address_;
  uint16_t udp_port_;
  Ports& ports_;
  const PortChooser* chooser_;
  std::optional<PortId> loopback_;  // its frames cross no wire, so their ICRC is not checked
};

}  // namespace weir
