// A tree as a map from child to parent, which is easier to edit than a Tree.
#pragma once

#include <map>
#include <set>

#include "common/control/layout.h"

namespace weir::plan {

struct ParentMap {
  NodeId root{};
  std::map<NodeId, NodeId> parents;  // of the hosts, and of the aggregators below the root
  std::set<NodeId> combining_hosts;  // the hosts whose agents are aggregators
};

ParentMap parent_map_of(const Demand& demand, const Tree& tree);

// Drops the aggregators that nothing sends to. Empty if a cycle keeps a host from the root.
std::optional<Tree> tree_of(const Demand& demand, const ParentMap& map, uint16_t lanes);

}  // namespace weir::plan
