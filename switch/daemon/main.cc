// weir-switch: the switch core on DPDK ports.
#include <nlohmann/json.hpp>

#include "common/daemon/daemon.h"
#include "common/daemon/key_files.h"
#include "common/daemon/link_status.h"
#include "common/daemon/pool_status.h"
#include "switch/daemon/planner_thread.h"
#include "switch/datapath/switch_engine.h"

namespace weir {
namespace {

// What waits in the egress queues is added to what waits at each port's device.
StatusWriter snapshot_queues(const SwitchEngine& core, size_t ports) {
  std::vector<uint64_t> queued(ports);
  for (size_t port = 0; port < ports; ++port)
    queued[port] = core.queued_bytes(static_cast<PortId>(port));
  return [queued = std::move(queued), buffered = core.buffered_bytes()](nlohmann::json& status) {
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
  const Secrets secrets = load_secrets(options.fabric, options.fabric_file, Needs::kAllKeys);
  Daemon daemon(options, *self,
                options.fabric.pool_slots(*self) + frames_in_buffer(options.fabric, *self),
                secrets);
  PlannerThread planner(options.fabric, daemon.ports().choices());
  daemon.poller().watch(planner.fd(), {});
  SwitchEngine core(options.fabric, *self, daemon.ports(), &planner, secrets, &daemon.workers());
  Service nothing_else;
  daemon.run(core, nothing_else, [&](StatusSnapshot& snapshot) {
    snapshot.insert(snapshot.end(),
                    {snapshot_links(core.links()), snapshot_pool(core.pool()),
                     snapshot_queues(core, daemon.workers().devices().all().size())});
    snapshot.push_back(snapshot_jobs(core.jobs()));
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
