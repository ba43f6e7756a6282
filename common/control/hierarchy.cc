#include "common/control/hierarchy.h"

#include "common/base/union_find.h"

namespace weir::plan {
namespace {

// The switches that are linked to these nodes, and have no tier yet.
std::vector<NodeId> next_tier(const Graph& graph, const std::vector<NodeId>& nodes,
                              std::vector<bool>& has_tier) {
  std::vector<NodeId> next;
  for (const NodeId node : nodes) {
    for (const DirectedLink& link : graph.links_from(node)) {
      if (!graph.is_switch(link.to) || has_tier[index_of(link.to)]) continue;
      has_tier[index_of(link.to)] = true;
      next.push_back(link.to);
    }
  }
  return next;
}

}  // namespace

Hierarchy::Hierarchy(const Graph& graph) {
  std::vector<NodeId> tier;
  for (size_t node = graph.switch_count(); node < graph.node_count(); ++node)
    tier.push_back(static_cast<NodeId>(node));
  std::vector<bool> has_tier(graph.switch_count());
  UnionFind parts(graph.node_count());

  while (!tier.empty()) {
    std::vector<size_t>& groups = groups_.emplace_back();
    for (size_t node = 0; node < graph.node_count(); ++node) groups.push_back(parts.part_of(node));
    for (const NodeId node : tier) {
      for (const DirectedLink& link : graph.links_from(node)) {
        if (graph.is_switch(link.to)) parts.join(index_of(node), index_of(link.to));
      }
    }
    tier = next_tier(graph, tier, has_tier);
  }
}

unsigned Hierarchy::level_between(NodeId one, NodeId other) const {
  unsigned level = 0;
  while (group_of(one, level) != group_of(other, level)) ++level;
  return level;
}

}  // namespace weir::plan
