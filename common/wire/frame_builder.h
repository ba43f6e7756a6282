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
  const Packet& on_wire() const { return is_sealed && sealed_copy ? sealed_copy : packet; }
  void clear() {
    packet.reset();
    crc.reset();
    if (std::exchange(is_sealed, false)) sealed_copy.reset();
  }

  Packet packet;                        // once sealed, ciphertext, unless `sealed_copy` holds that
  mutable std::optional<uint32_t> crc;  // with the pad, unless a trailer comes between
  bool is_sealed = false;               // if not, the rest is unused and stays out of the cache
  GroupSeal seal;
  Packet sealed_copy;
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

// The steps of building a frame, which TxRun uses too.

inline constexpr size_t kMaxHeadBytes = kPlainHeadBytes + kVlanBytes;

struct Head {
  size_t size;
  uint32_t crc;  // the ICRC so far
};

// A buffer with room for a frame with so much payload and trailer. If empty, the drop is counted.
Packet allocate_frame(Ports& ports, size_t body_bytes);
Head write_head(uint8_t* frame, const Route& route, const Envelope& envelope, size_t payload_bytes);
// Copies the payload, and extends the ICRC over it unless the route needs none.
uint32_t write_payload(const Route& route, ConstBytes payload, uint8_t* body, uint32_t crc);
// Appends the pad and the ICRC to the trailer. `crc` covers the frame up to the trailer. Returns
// the size of the trailer, pad and ICRC together.
size_t write_tail(uint8_t* trailer, size_t trailer_size, size_t payload_bytes, uint32_t crc);
// Sends the head, the payload, its pad and the ICRC. `head_term` is the head's part of that: its
// CRC, advanced over the payload and the pad.
void send_behind_head(Ports& ports, PortId port, bool has_icrc, ConstBytes head, uint32_t head_term,
                      const SharedPayload& payload);

size_t padded_size(size_t payload_bytes);
uint16_t flow_of(const Header& header);

}  // namespace weir
