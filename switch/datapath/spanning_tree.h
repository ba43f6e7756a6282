// The tree of live links along which frames are flooded, so that each node gets one copy.
#pragma once

#include "common/fabric/topology.h"

namespace weir {

// Frames are flooded along a tree of live links, so that each node gets one copy. A node's link to
// its parent is its next hop towards `root`, on which all nodes must agree.
inline bool is_on_spanning_tree(const Topology& topology, NodeId root, const DirectedLink& link) {
  const auto is_uplink_of = [&](NodeId node) {
    const auto upwards = topology.next_hop(node, root, kControlFlow);
    return upwards && upwards->link == link.link;
  };
  return is_uplink_of(link.from) || is_uplink_of(link.to);
}

}  // namespace weir
