// A fabric's nodes and links as a numbered graph. It is immutable, so threads can share one.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/fabric/fabric.h"
#include "common/wire/engine.h"

namespace weir {

// Switches in the file's order, then hosts.
enum class NodeId : uint16_t {};

constexpr size_t index_of(NodeId node) { return static_cast<size_t>(node); }

struct DirectedLink {
  uint32_t link = 0;  // in Fabric::links
  uint8_t side = 0;   // the end that sends
  NodeId from{};
  NodeId to{};
  PortId port{};  // at `from`

  // A dense index, from 0 to twice the number of links.
  size_t index() const { return 2 * size_t{link} + side; }

  bool operator==(const DirectedLink&) const = default;
};

class Graph {
 public:
  explicit Graph(const Fabric& fabric);

  size_t node_count() const { return nodes_.size() - 1; }
  size_t switch_count() const { return switch_count_; }
  size_t link_count() const { return directed_.size() / 2; }

  // The ordinary Ethernet in which links with one end meet. It forwards, but is not a node.
  NodeId outside() const { return static_cast<NodeId>(node_count()); }
  NodeId host(size_t index) const { return static_cast<NodeId>(switch_count_ + index); }

  bool is_switch(NodeId node) const { return index_of(node) < switch_count_; }
  bool is_host(NodeId node) const { return !is_switch(node) && node != outside(); }

  std::optional<NodeId> node_of(Ipv4 ip) const;
  std::optional<NodeId> node_of(const Mac& mac) const;
  std::optional<NodeId> node_named(std::string_view name) const;
  const Address& address_of(NodeId node) const { return nodes_[index_of(node)].address; }
  const std::string& name_of(NodeId node) const { return nodes_[index_of(node)].name; }

  // In the order of the node's ports.
  std::span<const DirectedLink> links_from(NodeId node) const {
    return nodes_[index_of(node)].links;
  }
  const DirectedLink& directed(size_t link, size_t side) const {
    return directed_[2 * link + side];
  }
  // By `DirectedLink::index`.
  const DirectedLink& directed(size_t index) const { return directed_[index]; }
  const DirectedLink& reverse_of(const DirectedLink& link) const {
    return directed(link.index() ^ 1U);
  }

  // Whether nodes watch their links and route by them: there is a switch, and a link between two
  // switches or a host with several.
  bool is_routed() const { return is_routed_; }

  // Whether switches form a loop, in which a frame could circle.
  bool has_loop() const { return has_loop_; }

 private:
  struct Entry {
    std::string name;
    Address address;
    std::vector<DirectedLink> links;
  };

  void add_node(const Node& node);
  void add_link(const Link& link);
  bool needs_routes(const DirectedLink& link) const;
  bool find_loop() const;

  size_t switch_count_;
  std::vector<Entry> nodes_;  // the last entry is `outside()`
  std::vector<DirectedLink> directed_;
  std::unordered_map<Ipv4, NodeId> by_ip_;
  std::unordered_map<uint64_t, NodeId> by_mac_;
  std::map<std::string, NodeId, std::less<>> by_name_;
  bool is_routed_ = false;
  bool has_loop_ = false;
};

}  // namespace weir
