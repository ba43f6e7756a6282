#include "host/core/network.h"

namespace weir {

Network::Network(const Fabric& fabric, const Topology& topology, const Host& self, Ports& ports,
                 Guard* guard)
    : ports_(ports),
      counters_(ports.counters()),
      links_(topology, topology.node_of(self.address.ip).value(), ports, guard),
      router_(links_.topology(), links_.self(), fabric.udp_port, guard),
      loopback_(static_cast<PortId>(ports.count())) {
  for (const DirectedLink& link : topology.graph().links_from(links_.self())) {
    pauses_.emplace_back(fabric.links[link.link].model.bits_per_second, counters_);
  }
  while (pauses_.size() <= ports.count()) pauses_.emplace_back(0, counters_);
}

bool Network::take_link_frame(PortId port, const Ethernet& ethernet, ConstBytes frame, Time now) {
  if (port == loopback_) return false;
  if (ethernet.type == kEtherTypeMacControl) {
    pauses_[index_of(port)].receive(ethernet, frame, now);
  } else if (is_hello(ethernet)) {
    links_.receive(port, ethernet, frame);
  } else {
    links_.note_arrival(port);
    return false;
  }
  return true;
}

Time Network::advance(Time now) {
  Time deadline = links_.transmit(now);
  for (PauseTimer& pause : pauses_) deadline = std::min(deadline, pause.advance(now));
  return deadline;
}

Route Network::route_to(const Address& peer, QueuePair queue_pair) const {
  Route route = router_.route_to(peer, queue_pair);
  if (route.stays_here()) {
    route.port = loopback_;
    route.chooser = nullptr;
  }
  return route;
}

// Most of the queue is left for headers, which do not ask.
bool Network::has_room(PortId port) const {
  return port == loopback_ ? looped_frames_.size() < kBurstFrames : ports_.has_room(port);
}

void Network::send(PortId port, Packet frame) {
  if (port != loopback_) return ports_.send(port, std::move(frame));
  if (looped_frames_.full()) return counters_.drop(Drop::kQueueFull);
  looped_frames_.push(std::move(frame));
}

void Network::send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) {
  if (port != loopback_) return ports_.send_shared(port, head, body, tail);
  Packet frame = join_to_packet(buffers(), head, body.bytes(), tail);
  if (!frame) return counters_.drop(Drop::kNoBuffer);
  send(port, std::move(frame));
}

}  // namespace weir
