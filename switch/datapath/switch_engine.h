// A switch's whole protocol, with no I/O of its own. One thread drives each `engine(core)`. Only
// the main core may call the other methods, except for `owner_of`.
#pragma once

#include "common/aggregator/job_table.h"
#include "common/control/controller.h"
#include "common/fabric/fabric.h"
#include "common/wire/endpoint.h"
#include "switch/datapath/forwarder.h"
#include "switch/planner/planner.h"

namespace weir {

class SwitchEngine final : public LaneEngine {
 public:
  // With no planner, planning runs on the caller's thread. `secrets` needs every tenant's key.
  SwitchEngine(const Fabric& fabric, const Switch& self, Ports& ports, Planner* planner = nullptr,
               const Secrets& secrets = {}, Workers* workers = nullptr)
      : SwitchEngine(fabric, Topology(fabric), self, ports, planner, secrets, workers) {}
  // Takes a prebuilt topology, so that many engines in one process can share its tables.
  SwitchEngine(const Fabric& fabric, const Topology& topology, const Switch& self, Ports& ports,
               Planner* planner = nullptr, const Secrets& secrets = {}, Workers* workers = nullptr);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;
  Engine& engine(CoreId core) override;
  CoreId owner_of(ConstBytes frame) const override;

  const LinkMonitor& links() const { return links_; }
  std::vector<LaneView> lanes() const { return jobs_.lanes(); }
  const Pool& pool() const { return pool_; }
  uint64_t buffered_bytes() const { return ports_.queued_bytes(); }
  size_t buffered_frames() const { return ports_.queued_frames(); }
  uint64_t queued_bytes(PortId port) const { return ports_.queued_bytes(port); }
  std::vector<JobStatus> jobs() const {
    return controller_ ? controller_->status() : std::vector<JobStatus>();
  }

 private:
  void receive_on(CoreId core, RxPacket& packet, Time now) override {
    jobs_.running_on(core).receive(packet, now);
  }
  Time transmit_on(CoreId core, Time now) override { return jobs_.running_on(core).transmit(now); }
  void receive_frame(PortId port, Packet frame, RxRun& run, Time now);
  void receive_control(const RxPacket& packet, Time now);
  void follow_topology();

  Fabric fabric_;
  Mac mac_;
  QueuedPorts ports_;
  RxAuth rx_auth_;
  LinkMonitor links_;
  Router router_;
  Endpoint endpoint_;
  Forwarder forwarder_;
  Cores cores_;
  Pool pool_;
  JobTable jobs_;
  InstantPlanner default_planner_{fabric_};
  Planner* planner_;
  std::optional<Controller> controller_;  // while no earlier switch is reachable
};

}  // namespace weir
