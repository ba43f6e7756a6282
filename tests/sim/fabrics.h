// Fabrics of several switches for simulated tests.
#pragma once

#include <fmt/core.h>

#include "tests/sim/scenarios.h"

namespace weir::sim {

// The spines come first, so the first of them is the controller. Hosts go to the leaves in turn.
inline Fabric spines_over_leaves(unsigned spines, unsigned leaves, unsigned hosts) {
  Fabric fabric;
  for (unsigned spine = 0; spine < spines; ++spine)
    fabric.add_switch(fmt::format("spine{}", spine));
  for (unsigned leaf = 0; leaf < leaves; ++leaf) {
    const std::string name = fabric.add_switch(fmt::format("leaf{}", leaf)).name;
    for (unsigned spine = 0; spine < spines; ++spine)
      fabric.links.push_back({{name, fabric.switches[spine].name}});
  }
  for (unsigned host = 0; host < hosts; ++host) {
    const std::string name = fabric.add_host(fmt::format("h{}", host)).name;
    fabric.links.push_back({{name, fmt::format("leaf{}", host % leaves)}});
  }
  return fabric;
}

}  // namespace weir::sim
