// A fabric's levels, from its links alone: hosts, then racks, then pods, and so on.
//
// A switch's tier is its distance from the nearest host. The groups of level n are what stays
// connected by the links that lead up into tiers 1 to n. At level 0 every node is alone.
#pragma once

#include <vector>

#include "common/fabric/graph.h"

namespace weir::plan {

class Hierarchy {
 public:
  explicit Hierarchy(const Graph& graph);

  // The level at which everything is in one group.
  unsigned top() const { return static_cast<unsigned>(groups_.size()); }

  size_t group_of(NodeId node, unsigned level) const {
    return level < top() ? groups_[level][index_of(node)] : 0;
  }
  unsigned level_between(NodeId one, NodeId other) const;

 private:
  std::vector<std::vector<size_t>> groups_;  // by level and node
};

}  // namespace weir::plan
