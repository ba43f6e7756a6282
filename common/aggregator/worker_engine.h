// The engine of a worker core, which runs only lanes and has its own ports and routes, and the main
// core's handle on all of those engines.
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

// A core whose work is blocked looks again this often. No frame tells it that a pause is over, or
// that another core has freed slots.
inline constexpr Duration kBlockedPollInterval = std::chrono::microseconds(500);

// A node's engine, as worker cores see it. Each passes its own id, and all may call concurrently.
class LaneEngine : public NodeEngine {
 public:
  virtual void receive_on(CoreId core, RxPacket& packet, Time now) = 0;
  virtual Time transmit_on(CoreId core, Time now) = 0;
};

// Receives the frames that a core has sent to its own node, or passes them to the cores that own
// them. Those that this brings about wait for the next call. `workers` is null with one core.
void deliver_looped_frames(LoopedPorts& ports, NodeEngine& node, Workers* workers, CoreId core,
                           Time now);

// The main core's state that worker cores read.
struct MainCore {
  LaneEngine& work;
  RxAuth& rx_auth;
  const Ports& ports;  // for the PFC state, since only the main core receives pause frames
  const Topology& topology;
  NodeId self{};
  uint16_t udp_port = 0;
  bool has_loopback = false;
};

class alignas(kCacheLineBytes) WorkerEngine final : public Engine, public LoopedPorts {
 public:
  WorkerEngine(CoreId id, Workers& workers, const MainCore& main_core);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;
  bool is_paused(PortId port) const override { return main_.ports.is_paused(port); }

  // Whether the port has received a frame since the last call. The main core may call at any time.
  bool take_arrival(PortId port) { return has_arrivals_[index_of(port)].set(false); }

  // Swaps in a newer topology, in an errand.
  void swap_topology(Topology& topology) { std::swap(topology_, topology); }
  const PortChooser* chooser() const { return router_.chooser(); }

 private:
  void receive_frame(PortId port, Packet frame, RxRun& run, Time now);

  CoreId id_;
  Workers& workers_;
  MainCore main_;
  Topology topology_;
  Router router_;
  Endpoint endpoint_;
  std::vector<Published<bool>> has_arrivals_;  // by port
};

// All of a node's cores, as the main core uses them to set up lanes. There may be no worker cores.
class Cores {
 public:
  explicit Cores(Ports& ports) : main_ports_(ports) {}
  Cores(Workers* workers, Ports& ports, const MainCore& main_core);

  Workers* workers() const { return engines_.empty() ? nullptr : workers_; }
  size_t size() const { return engines_.size() + 1; }
  CoreId owner_of(size_t lane) const { return core_of_lane(lane, size()); }
  WorkerEngine& worker(CoreId core) { return engines_[index_of(core) - 1]; }
  Ports& ports(CoreId core) { return core == kMainCore ? main_ports_ : worker(core); }
  // Adapts a route of the main core to use the given core's router.
  Route route_on(CoreId core, Route route);
  // Wakes a worker core.
  void call(CoreId core) const {
    if (core != kMainCore) workers_->call(core);
  }
  // Runs an errand that gives the core no new work, and so need not wake the core.
  void visit(CoreId core, const auto& errand) const { run_errand(workers_, core, errand); }
  // The same for an errand that returns a value.
  auto ask(CoreId core, const auto& errand) const {
    decltype(errand()) answer{};
    visit(core, [&] { answer = errand(); });
    return answer;
  }
  // Runs an errand that gives the core work.
  void give_work(CoreId core, const auto& errand) const {
    visit(core, errand);
    call(core);
  }
  // Call this whenever links may have changed.
  void follow_topology();
  // Tells the monitor on which ports worker cores have received. Call this before its `transmit`.
  void report_rx_activity(LinkMonitor& links, Time now) {
    if (!engines_.empty() && links.is_due(now)) collect_arrivals(links);
  }
  size_t looped_frames();

 private:
  void collect_arrivals(LinkMonitor& links);

  Workers* workers_ = nullptr;
  Ports& main_ports_;
  const Topology* topology_ = nullptr;
  uint64_t version_ = 0;
  std::deque<WorkerEngine> engines_;
};

}  // namespace weir
