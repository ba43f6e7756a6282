// Rewrites an engine's frames for an ordinary Ethernet, and back. Engines see only the fabric
// file's MACs, no VLAN tags and the standard DSCPs. Neither the ICRC nor the GCM tag covers these
// fields.
//
// Each queue's core may translate at any time. All other calls need those cores halted.
#pragma once

#include "common/transport/l2_neighbours.h"
#include "common/wire/ethernet.h"

namespace weir {

enum class L2Verdict : uint8_t {
  kPass,
  kTaken,        // an ARP packet that the translator consumed
  kForeignVlan,  // the frame is not on the link's VLAN
  kUnresolved,   // ARP has not resolved the next hop yet
};

class L2Translator {
 public:
  L2Translator(Segment segment, const Mac& device_mac, size_t queues);
  L2Translator(const L2Translator&) = delete;
  L2Translator& operator=(const L2Translator&) = delete;

  // `frame` need hold only the headers, and must have kVlanBytes of room before it. Both methods
  // edit it in place and move its start, but only if it passes.
  L2Verdict outbound(size_t queue, Bytes& frame);
  L2Verdict inbound(size_t queue, Bytes& frame);

  Neighbours& neighbours() { return neighbours_; }
  const Neighbours& neighbours() const { return neighbours_; }

  // Writes the ARP request as a complete frame of kMinFrameBytes.
  void write_arp_request(uint8_t* frame, const ArpRequest& question) const;

 private:
  bool use_real_macs(size_t queue, Ethernet& ethernet, Bytes body);
  bool use_file_macs(size_t queue, Ethernet& ethernet, Bytes body);
  const Station* find_node(Ipv4 ip) const;
  bool is_weir(const Ethernet& ethernet, ConstBytes body) const;
  std::optional<uint16_t> tag_for(uint8_t standard_dscp) const;

  using DscpMap = std::array<uint8_t, 64>;

  Segment segment_;
  Mac device_mac_;
  Neighbours neighbours_;
  DscpMap to_wire_;
  DscpMap from_wire_;
};

}  // namespace weir
