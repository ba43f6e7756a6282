// The background flows of one host. They share its ports with its agent, so they stand between
// the driver and the agent's core, and pass on all that is not theirs.
//
// A source is open-loop: it keeps its rate whatever is lost, and never makes up for a pause.
// It also keeps the port by which it began.
// A sink greets its source now and then. That is how switches learn where it is, and a source
// waits for the first greeting as it would for ARP.
#pragma once

#include <deque>

#include "common/wire/pause.h"
#include "host/datapath/host_engine.h"
#include "tools/weir/sim/scenario.h"

namespace weir::sim {

// What both ends of a flow share. It outlives their hosts' deaths.
struct FlowState {
  const Flow& flow;
  uint16_t number = 0;
  Time end = kNever;
  bool is_greeted = false;
  FlowOutcome outcome;
};

class Background final : public Engine {
 public:
  Background(const Fabric& fabric, const Host& self, std::deque<FlowState>& flows,
             const HostEngine& host, Engine& agent, Ports& ports);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;

 private:
  struct End {
    FlowState& state;
    PortId port{};
    std::vector<uint8_t> frame;
    Duration gap{};
    Time due{};
    std::optional<PauseTimer> pause;
  };

  End make_end(FlowState& state, const Host& self, bool is_source);
  bool take(PortId port, ConstBytes frame, Time now);
  Time run_source(End& source, Time now);
  Time run_sink(End& sink, Time now);

  const Fabric& fabric_;
  const HostEngine& host_;
  Engine& agent_;  // all of its cores
  Ports& ports_;
  Counters unreported_;  // the agent counts the same pauses
  std::vector<End> sources_;
  std::vector<End> sinks_;
  size_t first_sender_ = 0;  // a source, or the agent after the last of them
};

}  // namespace weir::sim
