// The controller's way to the nodes that aggregate: its own by a call, and the others in band.
#pragma once

#include "common/aggregator/job_table.h"
#include "common/transport/router.h"
#include "common/transport/rx_auth.h"
#include "common/wire/control.h"

namespace weir {

struct Nodes {
  const Topology& topology;
  const Router& router;
  NodeId self{};
  JobTable& own;
  Ports& ports;
  const RxAuth& rx_auth;
  // A vertex lives on one core, so where any node has several, each lane gets vertices of its own.
  bool splits_trees = false;

  // The answer, if it needs no waiting for.
  std::optional<control::Installed> tell(NodeId node, const Control& message) const {
    if (node == self) return own.obey(message);
    Route route = router.route_to(topology.address_of(node));
    route.tenant = message.tenant;
    send_control(ports, route, message);
    return {};
  }
};

}  // namespace weir
