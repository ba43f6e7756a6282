// Explains why a host is unreachable, for an error message.
#pragma once

#include <fmt/core.h>

#include <string>

#include "common/fabric/topology.h"

namespace weir {

// Returns a clause that starts with a comma, or "" if `viewer` knows of no fault next to the host.
inline std::string explain_unreachable(const Topology& topology, NodeId viewer, Ipv4 host) {
  const std::optional<NodeId> node = topology.node_of(host);
  if (!node) return "";
  for (const DirectedLink& link : topology.graph().links_from(*node)) {
    if (!topology.is_switch(link.to)) continue;
    if (!topology.is_link_up(link.link))
      return fmt::format(", and its link to {} is down", topology.name_of(link.to));
    if (!topology.is_reachable(viewer, link.to))
      return fmt::format(", and its switch {} is out of reach", topology.name_of(link.to));
  }
  return "";
}

}  // namespace weir
