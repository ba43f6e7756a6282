// A host's ports as its main core sees them, with their link state, PFC pauses and routes.
#pragma once

#include <deque>

#include "common/transport/link_monitor.h"
#include "common/transport/router.h"
#include "common/wire/looped_ports.h"
#include "common/wire/pause.h"

namespace weir {

class Network final : public LoopedPorts {
 public:
  Network(const Fabric& fabric, const Topology& topology, const Host& self, Ports& ports,
          KeyProvider* key_provider);

  Route route_to(const Address& peer, QueuePair queue_pair = kControlQueuePair) const;

  const PortChooser* chooser() const { return router_.chooser(); }
  const Router& router() const { return router_; }
  const LinkMonitor& links() const { return links_; }
  LinkMonitor& links() { return links_; }

  // Sees every frame, and takes those that concern only their link: pauses and hellos.
  bool take_link_frame(PortId port, const Ethernet& ethernet, ConstBytes frame, Time now);
  void take_sealed_hello(const RxPacket& packet) { links_.receive(packet); }
  // Sends hellos, ends the pauses that are over, and returns when to call again.
  Time advance(Time now);

  bool is_paused(PortId port) const override { return pauses_[index_of(port)].is_paused(); }

 private:
  LinkMonitor links_;
  Router router_;
  std::deque<PauseTimer> pauses_;
};

}  // namespace weir
