#include "host/core/network.h"

namespace weir {

Network::Network(const Fabric& fabric, const Host& self, Ports& ports)
    : ports_(ports),
      counters_(ports.counters()),
      address_(self.address),
      udp_port_(fabric.udp_port),
      loopback_(static_cast<PortId>(ports.count())),
      neighbours_{{self.address.ip, loopback_}} {
  uint16_t port = 0;
  for (const auto [link, side] : fabric.attachments(self.name)) {
    if (const Host* const peer = fabric.find_host(fabric.links[link].ends[1 - side])) {
      neighbours_[peer->address.ip] = PortId{port};
    }
    ++port;
  }
}

Route Network::route_to(const Address& peer, QueuePair queue_pair) const {
  const auto neighbour = neighbours_.find(peer.ip);
  return {.port = neighbour == neighbours_.end() ? PortId{} : neighbour->second,
          .local = address_,
          .remote = peer,
          .udp_port = udp_port_,
          .queue_pair = queue_pair};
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
  Packet frame = buffers().allocate();
  if (!frame) return counters_.drop(Drop::kNoBuffer);
  frame.narrow(0, head.size() + body.size() + tail.size());
  copy_bytes(frame.data(), head);
  copy_bytes(frame.data() + head.size(), body.bytes());
  copy_bytes(frame.data() + head.size() + body.size(), tail);
  send(port, std::move(frame));
}

}  // namespace weir
