// One host's background flows. They share the host's ports with its agent, so this engine sits
// between the driver and the HostEngine, and passes on all other frames.
//
// A source is open-loop: it keeps its rate despite losses, never makes up for a pause, and never
// changes its port. A sink periodically sends its source a greeting, from which switches learn the
// sink's MAC. A source waits for the first greeting, as it would for an ARP reply.
#pragma once

#include <deque>

#include "common/wire/pause.h"
#include "host/datapath/host_engine.h"
#include "tools/weir/sim/scenario.h"

namespace weir::sim {

// The state that both ends of a flow share. It survives the death of either host.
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
  Engine& agent_;  // drives all of the agent's cores
  Ports& ports_;
  Counters unreported_;  // the agent counts the same pauses
  std::vector<End> sources_;
  std::vector<End> sinks_;
  size_t first_sender_ = 0;  // an index into `sources_`, or its size for the agent
};

}  // namespace weir::sim
