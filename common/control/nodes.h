// How the controller reaches the nodes that aggregate: its own node by a direct call, and the
// others by in-band control messages.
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
  // Whether each lane is installed as a tree of its own. A vertex belongs to one core, so this is
  // set where any node has several cores.
  bool splits_trees = false;
  Stages default_stages = Stages::kAuto;
  Duration liveness{};

  unsigned most_silent_heartbeats() const { return silent_heartbeats(liveness); }

  // Sends the message. The own node's reply is returned at once; other nodes reply by a frame.
  std::optional<control::Installed> tell(NodeId node, const Control& message) const {
    if (node == self) return own.apply_control(message);
    Route route = router.route_to(topology.address_of(node));
    route.tenant = message.tenant;
    send_control(ports, route, message);
    return {};
  }
};

}  // namespace weir
