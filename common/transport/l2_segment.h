// What the fabric file says about the Ethernet segment at one of a node's ports. It is immutable,
// so any core may read it.
#pragma once

#include <unordered_map>

#include "common/fabric/fabric.h"

namespace weir {

struct Station {
  std::string title;  // "host h0", or "the gateway"
  Address address;    // the gateway has no MAC in the file
  size_t next_hop;    // the index of the station to ARP for: this one, or the gateway
  bool is_node = true;
};

class Segment {
 public:
  Segment(const Fabric& fabric, Attachment end);

  const L2Config& l2() const { return l2_; }
  uint16_t udp_port() const { return udp_port_; }

  // Switches come first. Empty if the link does not use ARP.
  const std::vector<Station>& stations() const { return stations_; }
  const Station& self() const { return stations_[self_]; }

  // Null for an address that is not in the fabric file.
  const Station* find(Ipv4 ip) const {
    const auto found = index_by_ip_.find(ip);
    return found == index_by_ip_.end() ? nullptr : &stations_[found->second];
  }

 private:
  void add(std::string title, const Address& address, bool is_node);
  void route_through_gateway(const Fabric& fabric);

  L2Config l2_;
  uint16_t udp_port_;
  std::vector<Station> stations_;
  std::unordered_map<Ipv4, size_t> index_by_ip_;
  size_t self_ = 0;
};

}  // namespace weir
