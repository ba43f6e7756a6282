// All that a switch decides, with no I/O of its own. One thread drives it.
#pragma once

#include "common/controller/controller.h"
#include "common/fabric/fabric.h"
#include "common/wire/endpoint.h"
#include "switch/core/job_table.h"
#include "switch/forward/bridge.h"

namespace weir {

class SwitchCore final : public Core {
 public:
  SwitchCore(const Fabric& fabric, const Switch& self, Ports& ports);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;

  const Pool& pool() const { return jobs_.pool(); }
  uint64_t buffered_bytes() const { return ports_.queued_bytes(); }
  size_t buffered_frames() const { return ports_.queued_frames(); }
  uint64_t queued_bytes(PortId port) const { return ports_.queued_bytes(port); }
  std::vector<JobStatus> jobs() const { return controller_.status(); }

 private:
  void receive_frame(PortId port, Packet frame, Time now);

  QueuedPorts ports_;
  Endpoint endpoint_;
  Bridge bridge_;
  JobTable jobs_;
  Controller controller_;
};

}  // namespace weir
