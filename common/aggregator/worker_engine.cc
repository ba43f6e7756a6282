#include "common/aggregator/worker_engine.h"

namespace weir {

WorkerEngine::WorkerEngine(CoreId id, Workers& workers, const MainCore& first)
    : LoopedPorts(workers.ports(id)),
      id_(id),
      workers_(workers),
      first_(first),
      topology_(first.topology.unshared()),
      router_(topology_, first.self, first.udp_port, first.rx_auth.key_provider()),
      endpoint_(topology_.address_of(first.self), first.udp_port, *this, router_.chooser(),
                first.has_loopback ? std::optional(loopback()) : std::nullopt),
      has_arrivals_(count()) {}

void WorkerEngine::receive(PortId port, std::span<Packet> frames, Time now) {
  has_arrivals_[index_of(port)].set(true);
  for (Packet& frame : frames) {
    const auto take = [&] { receive_frame(port, std::move(frame), now); };
    port == loopback() ? take() : counters().account_for(take);
  }
}

// Worker cores can share the RxAuth, because admitting a lane's frame does not modify it.
[[gnu::flatten]] void WorkerEngine::receive_frame(PortId port, Packet frame, Time now) {
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return counters().drop(Drop::kMalformed);
  auto message = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!message) return;
  check(message->envelope.header.kind < Kind::kControl,
        "a side core gets only the frames of lanes");
  if (first_.rx_auth.admit(*this, *message)) first_.work.receive_on(id_, *message, now);
}

Time WorkerEngine::transmit(Time now) {
  FixedQueue<Packet>& looped = looped_frames();
  for (size_t left = looped.size(); left > 0 && !workers_.is_backed_up(id_); --left) {
    Packet frame = looped.pop();
    const CoreId owner = first_.work.owner_of(frame.bytes());
    owner == id_ ? receive_frame(loopback(), std::move(frame), now)
                 : workers_.pass(id_, owner, loopback(), std::move(frame));
  }
  const Time deadline = first_.work.transmit_on(id_, now);
  return looped.empty() ? deadline : now;
}

Cores::Cores(Workers* workers, Ports& ports, const MainCore& first)
    : workers_(workers),
      first_ports_(ports),
      topology_(&first.topology),
      version_(topology_->version()) {
  while (workers != nullptr && size() < workers->size())
    sides_.emplace_back(static_cast<CoreId>(size()), *workers, first);
}

Route Cores::route_on(CoreId core, Route route) {
  if (core != kMainCore && route.chooser != nullptr) route.chooser = side(core).chooser();
  return route;
}

void Cores::follow_topology() {
  if (sides_.empty() || std::exchange(version_, topology_->version()) == topology_->version())
    return;
  const WorkerBarrier halt(workers_);
  for (WorkerEngine& core : sides_) core.follow_topology();
}

void Cores::collect_arrivals(LinkMonitor& links) {
  for (WorkerEngine& core : sides_) {
    for (size_t index = 0; index < index_of(core.loopback()); ++index) {
      const auto port = static_cast<PortId>(index);
      if (core.take_arrival(port)) links.note_arrival(port);
    }
  }
}

size_t Cores::looped_frames() {
  size_t frames = 0;
  for (WorkerEngine& core : sides_) frames += core.looped_frames().size();
  return frames;
}

}  // namespace weir
