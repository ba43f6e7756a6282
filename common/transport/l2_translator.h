// Turns a core's frames into those that an ordinary Ethernet wants, and back. Cores see the fabric
// file's MACs, no VLAN tags and the standard DSCPs. Nothing that changes is under the ICRC or a
// tag.
//
// Each queue's core may translate at any time. All else needs those cores halted.
#pragma once

#include "common/transport/l2_neighbours.h"
#include "common/wire/ethernet.h"

namespace weir {

enum class Passage : uint8_t {
  kPass,
  kTaken,        // ARP that was meant for the translator
  kForeignVlan,  // it belongs to another VLAN than the link's
  kUnresolved,   // its destination's MAC is not known yet
};

class Translator {
 public:
  Translator(Segment segment, const Mac& device_mac, size_t queues);
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;

  // `frame` need hold only the headers, and must have kVlanBytes of room before it. Both methods
  // edit it in place and move its start, but only if it passes.
  Passage outbound(size_t queue, Bytes& frame);
  Passage inbound(size_t queue, Bytes& frame);

  Neighbours& neighbours() { return neighbours_; }
  const Neighbours& neighbours() const { return neighbours_; }

  // Writes a frame of kLeastFrameBytes that is ready for the wire.
  void write_question(uint8_t* frame, const Question& question) const;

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
