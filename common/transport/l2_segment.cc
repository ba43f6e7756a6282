#include "common/transport/l2_segment.h"

#include <map>

#include "common/base/union_find.h"

namespace weir {
namespace {

using NodeIndices = std::map<std::string, size_t>;

NodeIndices node_indices(const Fabric& fabric) {
  NodeIndices indices;
  for (std::string& name : fabric.node_names()) indices.emplace(std::move(name), indices.size());
  return indices;
}

// For each node, the gateway of the one link by which it reaches the ordinary network.
std::vector<std::optional<Ipv4>> gateways_of(const Fabric& fabric) {
  const NodeIndices indices = node_indices(fabric);
  UnionFind parts(indices.size());
  for (const Link& link : fabric.links) {
    if (link.ends[1] != kOutside) parts.join(indices.at(link.ends[0]), indices.at(link.ends[1]));
  }
  std::vector<std::optional<Ipv4>> gateways(indices.size());
  for (const Link& link : fabric.links) {
    if (link.ends[1] == kOutside)
      gateways[parts.part_of(indices.at(link.ends[0]))] = link.l2.gateway;
  }
  for (size_t node = 0; node < gateways.size(); ++node)
    gateways[node] = gateways[parts.part_of(node)];
  return gateways;
}

}  // namespace

Segment::Segment(const Fabric& fabric, Attachment end)
    : l2_(fabric.links[end.link].l2), udp_port_(fabric.udp_port) {
  if (!l2_.uses_arp) return;
  for (const Node& node : fabric.switches) add("switch " + node.name, node.address, true);
  for (const Node& node : fabric.hosts) add("host " + node.name, node.address, true);
  self_ = node_indices(fabric).at(fabric.links[end.link].ends[end.side]);
  if (l2_.gateway) route_through_gateway(fabric);
}

void Segment::add(std::string title, const Address& address, bool is_node) {
  index_by_ip_.emplace(address.ip, stations_.size());
  stations_.push_back({std::move(title), address, stations_.size(), is_node});
}

// The file has no netmasks: nodes that name the same gateway share a subnet.
void Segment::route_through_gateway(const Fabric& fabric) {
  const auto gateways = gateways_of(fabric);
  for (size_t node = 0; node < gateways.size(); ++node) {
    if (gateways[node] != l2_.gateway) stations_[node].next_hop = gateways.size();
  }
  add("the gateway", {.ip = *l2_.gateway}, false);
}

}  // namespace weir
