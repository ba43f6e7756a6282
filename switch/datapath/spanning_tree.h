// The tree of live links along which frames are flooded, so that each node gets one copy.
#pragma once

#include "common/fabric/topology.h"

namespace weir {

// Each node hangs on one of its shortest ways to `root`, on which the nodes must agree.
inline bool is_on_spanning_tree(const Topology& topology, NodeId root, const DirectedLink& link) {
  const auto hangs_on_it = [&](NodeId node) {
    const auto upwards = topology.next_hop(node, root, kControlFlow);
    return upwards && upwards->link == link.link;
  };
  return hangs_on_it(link.from) || hangs_on_it(link.to);
}

}  // namespace weir
