#include "common/fabric/graph.h"

#include <algorithm>
#include <cstring>

#include "common/base/union_find.h"

namespace weir {
namespace {

uint64_t key_of(const Mac& mac) {
  uint64_t key = 0;
  std::memcpy(&key, mac.bytes.data(), mac.bytes.size());
  return key;
}

template <class Map, class Key>
std::optional<NodeId> look_up(const Map& nodes, const Key& key) {
  const auto found = nodes.find(key);
  if (found == nodes.end()) return {};
  return found->second;
}

}  // namespace

Graph::Graph(const Fabric& fabric) : switch_count_(fabric.switches.size()) {
  for (const Switch& node : fabric.switches) add_node(node);
  for (const Host& node : fabric.hosts) add_node(node);
  nodes_.emplace_back();
  for (const Link& link : fabric.links) add_link(link);
  is_routed_ = switch_count_ > 0 &&
               std::ranges::any_of(directed_, [&](const auto& link) { return needs_routes(link); });
  has_loop_ = find_loop();
}

void Graph::add_node(const Node& node) {
  const auto id = static_cast<NodeId>(nodes_.size());
  nodes_.push_back({node.name, node.address});
  by_ip_.emplace(node.address.ip, id);
  by_mac_.emplace(key_of(node.address.mac), id);
  by_name_.emplace(node.name, id);
}

void Graph::add_link(const Link& link) {
  const auto number = static_cast<uint32_t>(link_count());
  const std::array ends{node_named(link.ends[0]).value_or(outside()),
                        node_named(link.ends[1]).value_or(outside())};
  for (uint8_t side = 0; side < 2; ++side) {
    std::vector<DirectedLink>& ports = nodes_[index_of(ends[side])].links;
    ports.push_back({number, side, ends[side], ends[1 - side], static_cast<PortId>(ports.size())});
    directed_.push_back(ports.back());
  }
}

bool Graph::needs_routes(const DirectedLink& link) const {
  return is_host(link.from) ? links_from(link.from).size() > 1
                            : is_switch(link.from) && is_switch(link.to);
}

bool Graph::find_loop() const {
  UnionFind parts(nodes_.size());
  for (size_t link = 0; link < link_count(); ++link) {
    const DirectedLink& ends = directed(link, 0);
    if (is_host(ends.from) || is_host(ends.to)) continue;
    if (!parts.join(index_of(ends.from), index_of(ends.to))) return true;
  }
  return false;
}

std::optional<NodeId> Graph::node_of(Ipv4 ip) const { return look_up(by_ip_, ip); }

std::optional<NodeId> Graph::node_of(const Mac& mac) const { return look_up(by_mac_, key_of(mac)); }

std::optional<NodeId> Graph::node_named(std::string_view name) const {
  return look_up(by_name_, name);
}

}  // namespace weir
