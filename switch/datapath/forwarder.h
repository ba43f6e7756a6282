// Forwards the frames that are not addressed to the switch itself. The main core owns it.
//
// In a routed fabric, frames between nodes take shortest paths. All other frames are bridged along
// a spanning tree in both directions, so that the bridge learns only ports on that tree.
#pragma once

#include "common/transport/link_monitor.h"
#include "common/transport/router.h"
#include "switch/datapath/bridge.h"

namespace weir {

class Forwarder {
 public:
  Forwarder(const LinkMonitor& links, const Router& router, QueuedPorts& ports);

  // Learns the source MAC of a frame that is addressed to this switch.
  void learn_source(PortId from, const Ethernet& ethernet) {
    if (!graph_.is_routed()) bridge_.learn(ethernet.source, from);
  }

  void forward(PortId from, const Ethernet& ethernet, Packet frame);

  // Call this whenever links may have changed.
  void follow_topology() {
    if (version_ != links_.topology().version()) adopt_topology();
  }

 private:
  void adopt_topology();
  void route(PortId from, NodeId to, const Ethernet& ethernet, Packet frame);

  const LinkMonitor& links_;
  const Graph& graph_;
  const Router& router_;
  QueuedPorts& ports_;
  Bridge bridge_;
  uint64_t version_ = 0;
};

}  // namespace weir
