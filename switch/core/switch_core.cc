#include "switch/core/switch_core.h"

namespace weir {
SwitchCore::SwitchCore(const Fabric& fabric, const Topology& topology, const Switch& self,
                       Ports& ports)
    : ports_(fabric, self, ports),
      links_(topology, topology.node_of(self.address.ip).value(), ports),
      router_(links_.topology(), links_.self(), fabric.udp_port),
      endpoint_(self.address, fabric.udp_port, ports_, router_.chooser()),
      forwarder_(links_, router_, ports_),
      jobs_(fabric, self, ports_),
      controller_(controller_config(fabric, self), &jobs_, ports_) {}

void SwitchCore::receive(PortId port, std::span<Packet> frames, Time now) {
  for (Packet& frame : frames) receive_frame(port, std::move(frame), now);
}

void SwitchCore::receive_frame(PortId port, Packet frame, Time now) {
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return ports_.counters().drop(Drop::kMalformed);
  if (ethernet->type == kEtherTypeMacControl)
    return ports_.receive_pause(port, *ethernet, frame.bytes(), now);
  if (is_hello(*ethernet)) return links_.receive(port, *ethernet, frame.bytes());
  links_.note_arrival(port);
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) {
    return forwarder_.forward(port, *ethernet, std::move(frame));
  }
  forwarder_.overhear(port, *ethernet);
  auto message = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!message) return;
  if (message->envelope.header.kind != Kind::kControl) return jobs_.receive(*message, now);
  const auto control = parse_control(message->payload.bytes());
  if (!control || !control->is_for_controller()) return ports_.counters().drop(Drop::kMalformed);
  controller_.receive(*control, message->reply_route, now);
}

Time SwitchCore::transmit(Time now) {
  const Time next_hello = links_.transmit(now);
  forwarder_.follow_topology();
  const Time next_tick = controller_.tick(now);
  const Time for_queues = ports_.transmit(now);
  return std::min({next_hello, next_tick, for_queues, jobs_.transmit(now)});
}

}  // namespace weir
