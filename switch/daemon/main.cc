// weir-switch: the switch engine on DPDK ports.
#include <nlohmann/json.hpp>

#include "common/daemon/daemon.h"
#include "common/daemon/key_files.h"
#include "common/daemon/node_status.h"
#include "switch/daemon/planner_thread.h"
#include "switch/datapath/switch_engine.h"

namespace weir {
namespace {

// Adds the bytes in the engine's egress queues to those in each port's TX queues.
StatusWriter snapshot_queues(const SwitchEngine& engine, size_t ports) {
  std::vector<uint64_t> queued(ports);
  for (size_t port = 0; port < ports; ++port)
    queued[port] = engine.queued_bytes(static_cast<PortId>(port));
  return [queued = std::move(queued), buffered = engine.buffered_bytes()](nlohmann::json& status) {
    status["buffered_bytes"] = buffered;
    for (size_t port = 0; port < queued.size(); ++port) {
      nlohmann::json& bytes = status["ports"][port]["queued_bytes"];
      bytes = bytes.get<uint64_t>() + queued[port];
    }
  };
}

void serve(const DaemonOptions& options) {
  const Switch* const self = options.fabric.find_switch(options.node);
  if (options.fabric.switches.empty()) {
    throw Error("{} has no [[switch]]; its agents need none", options.fabric_file.string());
  }
  if (self == nullptr) {
    throw Error("{} has no [[switch]] of that name; its first is '{}'",
                options.fabric_file.string(), options.fabric.controller().name);
  }
  const Secrets secrets = load_secrets(options.fabric, options.fabric_file, RequiredKeys::kAllKeys);
  Daemon daemon(options, *self,
                options.fabric.pool_slots(*self) + frames_in_buffer(options.fabric, *self),
                secrets);
  PlannerThread planner(options.fabric, daemon.ports().choices());
  daemon.poller().watch(planner.fd(), {});
  SwitchEngine engine(options.fabric, *self, daemon.ports(), &planner, secrets, &daemon.workers());
  Service no_service;
  daemon.run(engine, no_service, [&](StatusSnapshot& snapshot) {
    snapshot.insert(snapshot.end(), {snapshot_links(engine.links()), snapshot_pool(engine.pool()),
                                     snapshot_queues(engine, daemon.ports().count()),
                                     snapshot_jobs(engine.jobs())});
  });
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  return weir::run_daemon(
      {"weir-switch", "One switch of a Weir fabric: sums chunks, and forwards the rest.", "s0",
       weir::serve},
      argc, argv);
}
