#include "common/transport/router.h"

#include <set>

namespace weir {
namespace {

bool has_choices(const Graph& graph, NodeId node) {
  const auto links = graph.links_from(node);
  std::set<NodeId> neighbours;
  for (const DirectedLink& link : links) neighbours.insert(link.to);
  return links.size() > 1 && (graph.is_routed() || neighbours.size() < links.size());
}

}  // namespace

Router::Router(const Topology& topology, NodeId self, uint16_t udp_port, KeyProvider* key_provider)
    : topology_(topology),
      self_(self),
      udp_port_(udp_port),
      key_provider_(key_provider),
      has_choices_(has_choices(topology.graph(), self)) {}

Route Router::route_to(const Address& peer, QueuePair queue_pair) const {
  const bool has_one_port = topology_.graph().links_from(self_).size() == 1;
  return {.port = has_one_port ? PortId{} : port_to(peer.ip, kControlFlow).value_or(PortId{}),
          .local = topology_.address_of(self_),
          .remote = peer,
          .udp_port = udp_port_,
          .queue_pair = queue_pair,
          .chooser = chooser(),
          .key_provider = key_provider_};
}

std::optional<PortId> Router::port_to(Ipv4 peer, uint16_t flow) const {
  const NextHops* const hops = next_hops_to(peer);
  if (hops == nullptr || !hops->selector) return {};
  return hops->ports[hops->ports.size() == 1 ? 0 : hops->selector->choose(flow)];
}

const Router::NextHops* Router::next_hops_to(Ipv4 peer) const {
  const auto known = next_hops_.find(peer);
  if (known != next_hops_.end() && known->second.version == topology_.version())
    return &known->second;
  const auto node = topology_.node_of(peer);
  if (!node) return nullptr;
  NextHops& hops = next_hops_[peer] = {.version = topology_.version()};
  for (const DirectedLink& link : topology_.next_hops(self_, *node))
    hops.ports.push_back(link.port);
  if (!hops.ports.empty()) hops.selector = topology_.ecmp_selector(self_, *node);
  return &hops;
}

}  // namespace weir
