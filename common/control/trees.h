// Making a layout's trees, and going through its lanes.
#pragma once

#include <algorithm>

#include "common/control/layout.h"

namespace weir::plan {

// Every rank sends straight to the root.
inline Tree flat_tree(size_t ranks, NodeId root, uint16_t lanes = 1) {
  return {{{root}}, std::vector<uint16_t>(ranks), lanes};
}

// Joins them to an equal tree, if the layout has one.
inline void add_lanes(Layout& layout, const Tree& tree, uint16_t lanes) {
  const auto same = std::ranges::find_if(layout.trees, [&](const Tree& other) {
    return other.vertices == tree.vertices && other.entries == tree.entries;
  });
  if (same != layout.trees.end()) {
    same->lanes += lanes;
  } else if (lanes > 0) {
    layout.trees.push_back({tree.vertices, tree.entries, lanes});
  }
}

// Calls `visit` with each lane's tree, in order, but for the flat lanes of a staged layout. A lane
// that ends in an agent has a flat tree, which lasts only for the call.
template <class Visit>
void for_each_main_lane(const Demand& demand, const Layout& layout, Visit visit) {
  for (const Tree& tree : layout.main_trees()) {
    for (unsigned lane = 0; lane < tree.lanes; ++lane) visit(tree);
  }
  for (const Rank root : layout.agent_roots)
    visit(flat_tree(demand.hosts.size(), demand.hosts[root]));
}

}  // namespace weir::plan
