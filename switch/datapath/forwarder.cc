#include "switch/datapath/forwarder.h"

#include "common/fabric/topology.h"

namespace weir {
namespace {

// Frames are flooded along a tree of live links, so that each node gets one copy. A node's link to
// its parent is its next hop towards `root`, on which all nodes must agree.
bool is_on_spanning_tree(const Topology& topology, NodeId root, const DirectedLink& link) {
  const auto is_uplink_of = [&](NodeId node) {
    const auto upwards = topology.next_hop(node, root, kControlFlow);
    return upwards && upwards->link == link.link;
  };
  return is_uplink_of(link.from) || is_uplink_of(link.to);
}

constexpr size_t kTtlAt = 8;

uint16_t flow_of(const Ipv4Packet& packet) {
  const bool has_ports = (packet.protocol == kProtocolUdp || packet.protocol == kProtocolTcp) &&
                         !packet.is_fragment && packet.payload().size() >= 2;
  return has_ports ? load_be<uint16_t>(packet.payload().data()) : kControlFlow;
}

// Returns false if the TTL has expired.
bool decrement_ttl(uint8_t* ip) {
  if (ip[kTtlAt] <= 1) return false;
  rewrite_ipv4_word(ip, kTtlAt, load_be<uint16_t>(ip + kTtlAt) - 0x100);
  return true;
}

}  // namespace

Forwarder::Forwarder(const LinkMonitor& links, const Router& router, QueuedPorts& ports)
    : links_(links),
      graph_(links.topology().graph()),
      router_(router),
      ports_(ports),
      bridge_(ports) {
  if (graph_.is_routed()) adopt_topology();
}

void Forwarder::forward(PortId from, const Ethernet& ethernet, Packet frame) {
  // MAC learning can be spoofed, so with keys even a star routes by the fabric file.
  const auto to = graph_.is_routed() || router_.has_keys() ? graph_.node_of(ethernet.destination)
                                                           : std::nullopt;
  if (to && graph_.node_of(ethernet.source)) return route(from, *to, ethernet, std::move(frame));
  follow_topology();
  bridge_.forward(from, ethernet, std::move(frame));
}

// Until link state converges, switches may disagree and form a loop, which the TTL breaks.
void Forwarder::route(PortId from, NodeId to, const Ethernet& ethernet, Packet frame) {
  Counters& counters = ports_.counters();
  const Bytes body = frame.bytes().subspan(ethernet.size());
  const auto packet = ethernet.type == kEtherTypeIpv4 ? parse_ipv4_packet(body) : std::nullopt;
  const auto port =
      router_.port_to(graph_.address_of(to).ip, packet ? flow_of(*packet) : kControlFlow);
  if (!port || port == from) return counters.drop(Drop::kNoRoute);
  if (packet && graph_.has_loop() && !decrement_ttl(body.data()))
    return counters.drop(Drop::kTtlExpired);
  ++counters.forwarded;
  ports_.forward(from, *port, std::move(frame));
}

void Forwarder::adopt_topology() {
  const Topology& topology = links_.topology();
  version_ = topology.version();
  bridge_.forget_stations();
  for (const DirectedLink& link : graph_.links_from(links_.self())) {
    const bool is_on_tree = is_on_spanning_tree(topology, links_.controller(), link);
    // A host forwards nothing, so its frames cannot be part of a loop.
    bridge_.set_role(link.port,
                     {.floods = is_on_tree, .listens = is_on_tree || graph_.is_host(link.to)});
    if (!topology.is_link_up(link.link)) ports_.discard(link.port);
  }
}

}  // namespace weir
