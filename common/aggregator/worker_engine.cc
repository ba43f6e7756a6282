#include "common/aggregator/worker_engine.h"

#include "common/wire/rx_run.h"

namespace weir {

void deliver_looped_frames(LoopedPorts& ports, NodeEngine& node, Workers* workers, CoreId core,
                           Time now) {
  FixedQueue<Packet>& looped = ports.looped_frames();
  for (size_t left = looped.size(); left > 0;) {
    std::array<Packet, kBurstFrames> burst;
    size_t own = 0;
    for (; left > 0 && own < burst.size(); --left) {
      if (workers != nullptr && workers->is_backed_up(core)) {
        left = 0;
        break;
      }
      Packet frame = looped.pop();
      const CoreId owner = workers == nullptr ? core : node.owner_of(frame.bytes());
      if (owner == core) {
        burst[own++] = std::move(frame);
      } else {
        workers->pass(core, owner, ports.loopback(), std::move(frame));
      }
    }
    node.engine(core).receive(ports.loopback(), std::span(burst).first(own), now);
  }
}

WorkerEngine::WorkerEngine(CoreId id, Workers& workers, const MainCore& main_core)
    : LoopedPorts(workers.ports(id)),
      id_(id),
      workers_(workers),
      main_(main_core),
      topology_(main_core.topology.unshared()),
      router_(topology_, main_core.self, main_core.udp_port, main_core.rx_auth.key_provider()),
      endpoint_(topology_.address_of(main_core.self), main_core.udp_port, *this, router_.chooser(),
                main_core.has_loopback ? std::optional(loopback()) : std::nullopt),
      has_arrivals_(count()) {}

void WorkerEngine::receive(PortId port, std::span<Packet> frames, Time now) {
  has_arrivals_[index_of(port)].set(true);
  receive_burst(frames, *this, port == loopback(),
                [&](Packet frame, RxRun& run) { receive_frame(port, std::move(frame), run, now); });
}

// Worker cores can share the RxAuth, because admitting a lane's frame does not modify it.
[[gnu::flatten]] void WorkerEngine::receive_frame(PortId port, Packet frame, RxRun& run, Time now) {
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return counters().drop(Drop::kMalformed);
  auto packet = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!packet) return;
  check(packet->envelope.header.kind < Kind::kControl,
        "a worker core gets only the frames of lanes");
  packet->run = &run;
  if (main_.rx_auth.admit(*this, *packet)) main_.work.receive_on(id_, *packet, now);
}

Time WorkerEngine::transmit(Time now) {
  deliver_looped_frames(*this, main_.work, &workers_, id_, now);
  const Time deadline = main_.work.transmit_on(id_, now);
  return looped_frames().empty() ? deadline : now;
}

Cores::Cores(Workers* workers, Ports& ports, const MainCore& main_core)
    : workers_(workers),
      main_ports_(ports),
      topology_(&main_core.topology),
      version_(topology_->version()) {
  while (workers != nullptr && size() < workers->size())
    engines_.emplace_back(static_cast<CoreId>(size()), *workers, main_core);
}

Route Cores::route_on(CoreId core, Route route) {
  if (core != kMainCore && route.chooser != nullptr) route.chooser = worker(core).chooser();
  return route;
}

void Cores::follow_topology() {
  if (engines_.empty() || std::exchange(version_, topology_->version()) == topology_->version())
    return;
  for (size_t index = 1; index < size(); ++index) {
    const auto core = static_cast<CoreId>(index);
    Topology copy = topology_->unshared();
    visit(core, [&] { worker(core).swap_topology(copy); });
  }
}

void Cores::collect_arrivals(LinkMonitor& links) {
  for (WorkerEngine& engine : engines_) {
    for (size_t index = 0; index < index_of(engine.loopback()); ++index) {
      const auto port = static_cast<PortId>(index);
      if (engine.take_arrival(port)) links.note_arrival(port);
    }
  }
}

size_t Cores::looped_frames() {
  size_t frames = 0;
  for (WorkerEngine& engine : engines_) frames += engine.looped_frames().size();
  return frames;
}

}  // namespace weir
