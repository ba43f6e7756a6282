// Picks a node's egress port for each peer and flow, by ECMP over the current topology. It caches
// next hops, so each core needs its own.
#pragma once

#include "common/fabric/topology.h"
#include "common/wire/frame_builder.h"

namespace weir {

class Router final : public PortChooser {
 public:
  Router(const Topology& topology, NodeId self, uint16_t udp_port,
         KeyProvider* key_provider = nullptr);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  // The route stays valid when the topology changes, because the port is chosen for each frame.
  Route route_to(const Address& peer, QueuePair queue_pair = kControlQueuePair) const;

  bool has_keys() const { return key_provider_ != nullptr; }
  // For routes that are built elsewhere. Null if this node never has a choice of port.
  const PortChooser* chooser() const { return has_choices_ ? this : nullptr; }

  std::optional<PortId> port_to(Ipv4 peer, uint16_t flow) const override;

 private:
  struct NextHops {
    uint64_t version = 0;
    std::vector<PortId> ports;
    std::optional<EcmpSelector> selector;  // empty if the peer is unreachable
  };

  const NextHops* next_hops_to(Ipv4 peer) const;

  const Topology& topology_;
  NodeId self_;
  uint16_t udp_port_;
  KeyProvider* key_provider_;
  bool has_choices_;
  mutable std::unordered_map<Ipv4, NextHops> next_hops_;  // a cache, by peer
};

}  // namespace weir
