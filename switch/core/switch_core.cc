#include "switch/core/switch_core.h"

namespace weir {
namespace {

TenantWeights weights_of(const Fabric& fabric) {
  TenantWeights weights;
  for (const Tenant& tenant : fabric.tenants) weights[tenant.name] = tenant.weight;
  return weights;
}

ControllerConfig controller_config(const Fabric& fabric, const Switch& self) {
  return {.name = self.name,
          .id = static_cast<uint16_t>(&self - fabric.switches.data()),
          .mtu = fabric.mtu,
          .lanes = self.lanes,
          .window_chunks = self.window_chunks.value_or(default_window_chunks(fabric.mtu)),
          .pool_bytes = self.pool_bytes};
}

}  // namespace

uint32_t pool_slots(const Fabric& fabric, const Switch& self) {
  return static_cast<uint32_t>(self.pool_bytes / payload_bytes_for(fabric.mtu));
}

SwitchCore::SwitchCore(const Fabric& fabric, const Switch& self, Ports& ports)
    : ports_(ports),
      endpoint_(self.address, fabric.udp_port, ports),
      bridge_(ports),
      jobs_(pool_slots(fabric, self), weights_of(fabric), ports),
      controller_(controller_config(fabric, self), jobs_, ports) {}

void SwitchCore::receive(PortId port, std::span<Packet> frames, Time now) {
  for (Packet& frame : frames) receive_frame(port, std::move(frame), now);
}

void SwitchCore::receive_frame(PortId port, Packet frame, Time now) {
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return ports_.counters().drop(Drop::kMalformed);
  bridge_.learn(ethernet->source, port);
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) {
    return bridge_.forward(port, *ethernet, std::move(frame));
  }
  auto message = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!message) return;
  if (message->envelope.header.kind == Kind::kControl) {
    controller_.receive(*message, now);
  } else {
    jobs_.receive(*message, now);
  }
}

Time SwitchCore::transmit(Time now) {
  const Time next_tick = controller_.tick(now);
  return std::min(next_tick, jobs_.transmit(now));
}

}  // namespace weir
