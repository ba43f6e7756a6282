// Shortest paths over a fabric's live links. Hosts forward nothing. Nodes that agree on which links
// are up compute the same paths, so a planner knows the way that each lane takes.
//
// A flow is a frame's UDP source port: see `flow_of_lane`. A destination's distance table is
// computed on first use, so even const calls are not thread-safe. Copies share the graph, and also
// the tables until a link changes.
#pragma once

#include <memory>

#include "common/fabric/ecmp.h"
#include "common/fabric/graph.h"
#include "common/wire/flow.h"

namespace weir {

class Topology {
 public:
  // All links are up.
  explicit Topology(const Fabric& fabric);

  // A copy with its own tables, for use on another thread.
  Topology unshared() const;

  const Graph& graph() const { return *graph_; }
  std::optional<NodeId> node_of(Ipv4 ip) const { return graph_->node_of(ip); }
  const Address& address_of(NodeId node) const { return graph_->address_of(node); }
  const std::string& name_of(NodeId node) const { return graph_->name_of(node); }
  bool is_switch(NodeId node) const { return graph_->is_switch(node); }

  void set_link_up(size_t link, bool is_up);
  bool is_link_up(size_t link) const { return is_up_[link]; }

  // Rises each time that a link goes up or down.
  uint64_t version() const { return version_; }

  static constexpr unsigned kUnreachable = UINT16_MAX;

  // The number of links on a shortest path, or kUnreachable.
  unsigned hops(NodeId from, NodeId to) const;
  bool is_reachable(NodeId from, NodeId to) const { return hops(from, to) != kUnreachable; }

  // These are empty if there is no path, or if `from` is `to`.
  std::vector<DirectedLink> next_hops(NodeId from, NodeId to) const;
  std::optional<DirectedLink> next_hop(NodeId from, NodeId to, uint16_t flow) const;
  std::vector<DirectedLink> path(NodeId from, NodeId to, uint16_t flow) const;

  // Maps each flow to one of `next_hops`, which must not be empty.
  EcmpSelector ecmp_selector(NodeId from, NodeId to) const;

 private:
  struct Distance {
    uint16_t hops = kUnreachable;
    uint16_t paths = 0;
  };
  // The distance to one destination from each switch, and last from the outside.
  using Table = std::vector<Distance>;
  using Tables = std::unordered_map<NodeId, Table>;  // by destination

  // A single-homed host has no table of its own: it is one hop beyond its neighbour.
  struct Destination {
    NodeId node;
    const Table* table;  // null if no switch or outside network can reach the node
    uint16_t last_hops;
  };

  // A node's equal-cost next hops: the distance that remains after them, and their number.
  struct EcmpGroup {
    Distance beyond;
    uint32_t count = 0;
  };

  Destination destination_for(NodeId to) const;
  const Table& table_for(NodeId to) const;
  Table search_from(NodeId to) const;
  size_t row_of(NodeId node) const;
  Distance distance_via(const DirectedLink& link, const Destination& destination) const;
  EcmpGroup ecmp_group_at(NodeId from, const Destination& destination) const;
  std::optional<DirectedLink> select_hop(NodeId from, const Destination& destination,
                                         uint16_t flow) const;
  static EcmpSelector ecmp_selector_of(const EcmpGroup& group, NodeId from, NodeId to);

  std::shared_ptr<const Graph> graph_;
  std::vector<bool> is_up_;
  uint64_t version_ = 0;
  std::shared_ptr<Tables> tables_;
};

}  // namespace weir
