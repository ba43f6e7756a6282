#include "switch/datapath/switch_engine.h"

#include "common/aggregator/steering.h"
#include "common/wire/rx_run.h"

namespace weir {

SwitchEngine::SwitchEngine(const Fabric& fabric, const Topology& topology, const Switch& self,
                           Ports& ports, Planner* planner, const Secrets& secrets, Workers* workers)
    : fabric_(fabric),
      mac_(self.address.mac),
      ports_(fabric, self, ports),
      rx_auth_(fabric, topology.graph(), self, secrets),
      links_(topology, topology.node_of(self.address.ip).value(), fabric.link_timeout, ports,
             rx_auth_.key_provider()),
      router_(links_.topology(), links_.self(), fabric.udp_port, rx_auth_.key_provider()),
      endpoint_(self.address, fabric.udp_port, ports_, router_.chooser()),
      forwarder_(links_, router_, ports_),
      cores_(workers, ports_,
             {*this, rx_auth_, ports_, links_.topology(), links_.self(), fabric.udp_port}),
      pool_(pool_limits(fabric, self), workers),
      jobs_(fabric_, pool_, cores_, false),
      planner_(planner != nullptr ? planner : &default_planner_) {
  follow_topology();
}

// A controller that steps down just forgets its jobs: their ranks join the other one.
void SwitchEngine::follow_topology() {
  forwarder_.follow_topology();
  cores_.follow_topology();
  if (links_.controller() != links_.self()) return controller_.reset();
  if (controller_) return;
  controller_.emplace(fabric_, fabric_.switches[index_of(links_.self())],
                      Nodes{links_.topology(), router_, links_.self(), jobs_, ports_, rx_auth_,
                            fabric_.most_cores() > 1, fabric_.stages, fabric_.liveness},
                      planner_);
}

Engine& SwitchEngine::engine(CoreId core) {
  if (core == kMainCore) return *this;
  return cores_.worker(core);
}

CoreId SwitchEngine::owner_of(ConstBytes frame) const {
  const auto found = peek_at_lane(frame, mac_, fabric_.udp_port);
  return found ? cores_.owner_of(found->lane) : kMainCore;
}

[[gnu::flatten]] void SwitchEngine::receive(PortId port, std::span<Packet> frames, Time now) {
  receive_burst(frames, ports_, false,
                [&](Packet frame, RxRun& run) { receive_frame(port, std::move(frame), run, now); });
}

void SwitchEngine::receive_frame(PortId port, Packet frame, RxRun& run, Time now) {
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return ports_.counters().drop(Drop::kMalformed);
  if (ethernet->type == kEtherTypeMacControl)
    return ports_.receive_pause(port, *ethernet, frame.bytes(), now);
  if (is_hello(*ethernet)) return links_.receive(port, *ethernet, frame.bytes());
  links_.note_arrival(port);
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) {
    return forwarder_.forward(port, *ethernet, std::move(frame));
  }
  forwarder_.learn_source(port, *ethernet);
  auto packet = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!packet || !rx_auth_.admit(ports_, *packet)) return;
  packet->run = &run;
  const Kind kind = packet->envelope.header.kind;
  if (kind < Kind::kControl) return jobs_.receive(*packet, now);
  kind == Kind::kHello ? links_.receive(*packet) : receive_control(*packet, now);
}

[[gnu::noinline]] void SwitchEngine::receive_control(const RxPacket& packet, Time now) {
  auto control = parse_control(packet.payload.bytes(), packet.reply_route.tenant);
  if (control && control->is_for_controller()) {
    return controller_ ? controller_->receive(*control, packet.reply_route, now)
                       : ports_.counters().drop(Drop::kStale);
  }
  const auto sender = links_.topology().node_of(packet.reply_route.remote.ip);
  if (!control || !control->is_for_aggregator() || !sender ||
      !links_.topology().is_switch(*sender)) {
    return ports_.counters().drop(Drop::kMalformed);
  }
  resolve_routes(*control, router_);
  send_control(ports_, packet.reply_route, {control->token, jobs_.apply_control(*control)});
}

Time SwitchEngine::transmit(Time now) {
  cores_.report_rx_activity(links_, now);
  const Time next_hello = links_.transmit(now);
  follow_topology();
  const Time next_tick = controller_ ? controller_->tick(now) : kNever;
  const Time for_queues = ports_.transmit(now);
  return std::min({next_hello, next_tick, for_queues, jobs_.transmit(now)});
}

}  // namespace weir
