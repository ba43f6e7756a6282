// One of a node's packet cores after the first. It has only lanes, and its own ports and routes.
#pragma once

#include <deque>

#include "common/base/published.h"
#include "common/packet/crew.h"
#include "common/packet/looped_ports.h"
#include "common/route/link_monitor.h"
#include "common/route/router.h"
#include "common/seal/gate.h"
#include "common/wire/endpoint.h"

namespace weir {

// A node, as its side cores see it. Each calls with its own id, and all may call at once.
class LaneWork : public NodeCore {
 public:
  virtual void receive_on(CoreId core, Message& message, Time now) = 0;
  virtual Time transmit_on(CoreId core, Time now) = 0;
};

// What the side cores read of the first.
struct FirstCore {
  LaneWork& work;
  Gate& gate;
  const Ports& ports;  // for pauses, which it alone hears
  const Topology& topology;
  NodeId self{};
  uint16_t udp_port = 0;
  bool has_loopback = false;
};

class alignas(kCacheLineBytes) SideCore final : public Core, public LoopedPorts {
 public:
  SideCore(CoreId id, Crew& crew, const FirstCore& first);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;
  bool is_paused(PortId port) const override { return first_.ports.is_paused(port); }

  // For the first core, at any time. Whether a frame has come by the port since the last call.
  bool take_arrival(PortId port) { return has_arrivals_[index_of(port)].set(false); }

  // For the first core, while this one is halted.
  void follow_topology() { topology_ = first_.topology.unshared(); }
  const PortChooser* chooser() const { return router_.chooser(); }

 private:
  void receive_frame(PortId port, Packet frame, Time now);

  CoreId id_;
  Crew& crew_;
  FirstCore first_;
  Topology topology_;
  Router router_;
  Endpoint endpoint_;
  std::vector<Published<bool>> has_arrivals_;  // by port
};

// All of a node's cores, as the first uses them to set lanes up. With no crew there is only that.
class Cores {
 public:
  explicit Cores(Ports& ports) : first_ports_(ports) {}
  Cores(Crew* crew, Ports& ports, const FirstCore& first);

  Crew* crew() const { return sides_.empty() ? nullptr : crew_; }
  size_t size() const { return sides_.size() + 1; }
  CoreId owner_of(size_t lane) const { return core_of_lane(lane, size()); }
  SideCore& side(CoreId core) { return sides_[index_of(core) - 1]; }
  Ports& ports(CoreId core) { return core == kFirstCore ? first_ports_ : side(core); }
  // The first core's route, for the use of another.
  Route route_on(CoreId core, Route route);
  // Makes a side core take a turn.
  void call(CoreId core) const {
    if (core != kFirstCore) crew_->call(core);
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

  Crew* crew_ = nullptr;
  Ports& first_ports_;
  const Topology* topology_ = nullptr;
  uint64_t version_ = 0;
  std::deque<SideCore> sides_;
};

}  // namespace weir
