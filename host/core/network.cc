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
    pauses_.emplace_back(fabric.links[link].model.bits_per_second, counters_);
    ++port;
  }
  while (pauses_.size() <= ports.count()) pauses_.emplace_back(0, counters_);
}

void Network::receive_pause(PortId port, const Ethernet& ethernet, ConstBytes frame, Time now) {
  pauses_[index_of(port)].receive(ethernet, frame, now);
}

Time Network::advance(Time now) {
  Time deadline = kNever;
  for (PauseTimer& pause : pauses_) deadline = std::min(deadline, pause.advance(now));
  return deadline;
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
  Packet frame = join_to_packet(buffers(), head, body.bytes(), tail);
  if (!frame) return counters_.drop(Drop::kNoBuffer);
  send(port, std::move(frame));
}

}  // namespace weir
