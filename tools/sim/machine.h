// One simulated switch or host: the real cores while it is up, and what outlasts their deaths.
#pragma once

#include <memory>

#include "switch/core/switch_core.h"
#include "tools/sim/application.h"
#include "tools/sim/background.h"
#include "tools/sim/meddler.h"
#include "tools/sim/recorder.h"
#include "tools/sim/serial_crew.h"
#include "tools/sim/slow_planner.h"

namespace weir::sim {

// What the machines of one run share. It outlasts them.
struct World {
  explicit World(const Scenario& script);

  const Scenario& scenario;
  const Fabric& fabric;
  Topology topology;
  Random seeds;
  Events events;
  std::deque<FlowState> flows;
  uint64_t boots = 0;
  size_t unfinished_ranks = 0;
};

class Machine {
 public:
  // It starts out down. `timeline` is null if the run records none.
  Machine(World& world, std::string name, Timeline* timeline,
          const std::function<Node::Hooks(Machine&)>& hooks_for);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  void boot();
  // Ranks that start only after the restart are spared.
  void kill(std::optional<Duration> restart);
  void wake_at(Time time);

  void add_rank(Application& rank);
  // Lets its ranks act. Returns whether any did.
  bool serve();

  void record_sent(Attachment from, size_t frame_bytes, Time arrival);
  void record_state();
  void stop_recording(Time end);

  const std::string& name() const { return name_; }
  // Null for a host.
  const Switch* as_switch() const { return as_switch_; }
  Node& node() { return node_; }
  Meddler& meddler() { return meddler_; }
  // Null while it is down, and for the other kind of node.
  const SwitchCore* switch_core() const { return switch_core_.get(); }
  const HostCore* host_core() const { return host_core_.get(); }

  // These two need it up. The buffers are those that hold data, and not frames under way.
  const Pool& pool() const { return switch_core_ ? switch_core_->pool() : host_core_->pool(); }
  size_t buffers_held();
  // When its core last began to transmit.
  bool had_queued_frames() const { return had_queued_frames_; }
  // Of all the data that it and its ranks hold.
  uint64_t fingerprint();

 private:
  void boot_switch(const Secrets& secrets);
  void boot_host(const Secrets& secrets);
  Core& drive(NodeCore& core);
  void for_each_rank(const std::function<void(Application&)>& action);
  const Fabric& believed() const { return own_fabric_ ? *own_fabric_ : world_.fabric; }

  World& world_;
  std::string name_;
  const Switch* as_switch_;
  std::optional<Fabric> own_fabric_;  // if it was started with another file
  Node node_;
  Meddler meddler_;
  std::optional<Recorder> recorder_;
  std::vector<Application*> ranks_;  // that have not ended
  bool had_queued_frames_ = false;

  std::unique_ptr<SerialCrew> crew_;  // if it has several cores
  std::unique_ptr<SlowPlanner> planner_;
  std::unique_ptr<SwitchCore> switch_core_;
  std::unique_ptr<HostCore> host_core_;
  std::unique_ptr<Background> background_;
};

}  // namespace weir::sim
