// Fabrics with several paths between their nodes.
#pragma once

#include <fmt/core.h>

#include "common/fabric/fabric_file.h"

namespace weir {

inline std::string leaf_spine_text(unsigned leaves, unsigned spines, unsigned hosts_per_leaf) {
  return fmt::format("[leaf_spine]\nleaves = {}\nspines = {}\nhosts_per_leaf = {}\n", leaves,
                     spines, hosts_per_leaf);
}

inline Fabric leaf_spine(unsigned leaves, unsigned spines, unsigned hosts_per_leaf) {
  return parse_fabric(leaf_spine_text(leaves, spines, hosts_per_leaf), "leaf-spine");
}

inline Fabric fat_tree(unsigned k) {
  return parse_fabric(fmt::format("[fat_tree]\nk = {}", k), "fat-tree");
}

// A connected fabric, usually with loops, parallel links and multi-homed hosts.
inline Fabric tangled_fabric(Random& random) {
  Fabric fabric;
  const auto any_switch = [&] {
    return fabric.switches[random.below(fabric.switches.size())].name;
  };
  fabric.add_switch("s0");
  for (uint64_t left = 1 + random.below(7); left > 0; --left) {
    const std::string earlier = any_switch();
    fabric.links.push_back({{fabric.add_switch(fmt::format("s{}", left)).name, earlier}});
  }
  for (uint64_t left = random.below(8); left > 0; --left) {
    const Link link{{any_switch(), any_switch()}};
    if (link.ends[0] != link.ends[1]) fabric.links.push_back(link);
  }
  for (uint64_t left = 2 + random.below(4); left > 0; --left) {
    const std::string host = fabric.add_host(fmt::format("h{}", left)).name;
    do {
      fabric.links.push_back({{host, any_switch()}});
    } while (random.chance(0.3));
  }
  return fabric;
}

}  // namespace weir
