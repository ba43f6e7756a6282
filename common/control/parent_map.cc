#include "common/control/parent_map.h"

namespace weir::plan {

ParentMap parent_map_of(const Demand& demand, const Tree& tree) {
  ParentMap map{tree.vertices[0].node};
  for (const Tree::Vertex& vertex : std::span(tree.vertices).subspan(1)) {
    map.parents[vertex.node] = tree.vertices[vertex.parent].node;
  }
  for (size_t rank = 0; rank < demand.hosts.size(); ++rank) {
    map.parents[demand.hosts[rank]] = tree.vertices[tree.entries[rank]].node;
  }
  return map;
}

std::optional<Tree> tree_of(const Demand& demand, const ParentMap& map, uint16_t lanes) {
  Tree tree{{{map.root}}, {}, lanes};
  std::map<NodeId, uint16_t> indexes{{map.root, 0}};
  std::vector<NodeId> chain;
  for (const NodeId host : demand.hosts) {
    NodeId node = map.combining_hosts.contains(host) ? host : map.parents.at(host);
    for (; !indexes.contains(node); node = map.parents.at(node)) {
      if (chain.size() > map.parents.size()) return {};
      chain.push_back(node);
    }
    uint16_t index = indexes[node];
    for (; !chain.empty(); chain.pop_back()) {
      tree.vertices.push_back({chain.back(), index});
      index = indexes[chain.back()] = static_cast<uint16_t>(tree.vertices.size() - 1);
    }
    tree.entries.push_back(index);
  }
  return tree;
}

}  // namespace weir::plan
