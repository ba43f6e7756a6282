// One of a node's packet cores after the first. It has only lanes, and its own ports and routes.
#pragma once

#include <deque>

#include "common/base/published.h"
#include "common/transport/link_monitor.h"
#include "common/transport/router.h"
#include "common/transport/rx_auth.h"
#include "common/wire/endpoint.h"
#include "common/wire/looped_ports.h"
#include "common/wire/workers.h"

namespace weir {

// A node, as its worker cores see it. Each calls with its own id, and all may call at once.
class LaneWork : public NodeEngine {
 public:
  virtual void receive_on(CoreId core, RxPacket& packet, Time now) = 0;
  virtual Time transmit_on(CoreId core, Time now) = 0;
};

// What the worker cores read of the first.
struct MainCore {
  LaneWork& work;
  RxAuth& rx_auth;
  const Ports& ports;  // for pauses, which it alone hears
  const Topology& topology;
  NodeId self{};
  uint16_t udp_port = 0;
  bool has_loopback = false;
};

class alignas(kCacheLineBytes) WorkerEngine final : public Engine, public LoopedPorts {
 public:
  WorkerEngine(CoreId id, Workers& workers, const MainCore& first);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;
  bool is_paused(PortId port) const override { return first_.ports.is_paused(port); }

  // For the main core, at any time. Whether a frame has come by the port since the last call.
  bool take_arrival(PortId port) { return has_arrivals_[index_of(port)].set(false); }

  // For the main core, while this one is halted.
  void follow_topology() { topology_ = first_.topology.unshared(); }
  const PortChooser* chooser() const { return router_.chooser(); }

 private:
  void receive_frame(PortId port, Packet frame, Time now);

  CoreId id_;
  Workers& workers_;
  MainCore first_;
  Topology topology_;
  Router router_;
  Endpoint endpoint_;
  std::vector<Published<bool>> has_arrivals_;  // by port
};

// All of a node's cores, as the first uses them to set lanes up. With no crew there is only that.
class Cores {
 public:
  explicit Cores(Ports& ports) : first_ports_(ports) {}
  Cores(Workers* workers, Ports& ports, const MainCore& first);

  Workers* workers() const { return sides_.empty() ? nullptr : workers_; }
  size_t size() const { return sides_.size() + 1; }
  CoreId owner_of(size_t lane) const { return core_of_lane(lane, size()); }
  WorkerEngine& side(CoreId core) { return sides_[index_of(core) - 1]; }
  Ports& ports(CoreId core) { return core == kMainCore ? first_ports_ : side(core); }
  // The main core's route, for the use of another.
  Route route_on(CoreId core, Route route);
  // Makes a worker core take a turn.
  void call(CoreId core) const {
    if (core != kMainCore) workers_->call(core);
  }
  // Call this whenever links may have changed.
  void follow_topology();
  // Call this before the monitor's `transmit`.
  void tell_of_arrivals(LinkMonitor& links, Time now) {
    if (!sides_.empty() && links.is_due(now)) collect_arrivals(links);
  }
  size_t looped_frames();

 private:
  void collect_arrivals(LinkMonitor& links);

  Workers* workers_ = nullptr;
  Ports& first_ports_;
  const Topology* topology_ = nullptr;
  uint64_t version_ = 0;
  std::deque<WorkerEngine> sides_;
};

}  // namespace weir
