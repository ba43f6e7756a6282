// All that a switch decides, with no I/O of its own. One thread drives each of its cores, and the
// first also calls all else.
#pragma once

#include "common/aggregator/job_table.h"
#include "common/control/controller.h"
#include "common/fabric/fabric.h"
#include "common/wire/endpoint.h"
#include "switch/datapath/forwarder.h"
#include "switch/planner/planner.h"

namespace weir {

class SwitchEngine final : public LaneWork {
 public:
  // With no planner, it plans on the caller's thread. In a fabric with keys, it needs them all.
  SwitchEngine(const Fabric& fabric, const Switch& self, Ports& ports, Planner* planner = nullptr,
               const Secrets& secrets = {}, Workers* workers = nullptr)
      : SwitchEngine(fabric, Topology(fabric), self, ports, planner, secrets, workers) {}
  // Many cores in one process can share what their copies of one topology have in common.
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
  void receive_frame(PortId port, Packet frame, Time now);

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
  std::optional<Controller> controller_;  // while this is the first switch that it can reach
};

}  // namespace weir
