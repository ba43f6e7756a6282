// weir-switch: the switch core on DPDK ports.
#include <nlohmann/json.hpp>

#include "common/dpdk/daemon.h"
#include "common/dpdk/link_status.h"
#include "common/dpdk/pool_status.h"
#include "common/os/key_files.h"
#include "switch/core/switch_core.h"
#include "switch/daemon/planner_thread.h"

namespace weir {
namespace {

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
  SwitchCore core(options.fabric, *self, daemon.ports(), &planner, secrets, &daemon.crew());
  Service nothing_else;
  daemon.run(core, nothing_else, [&](nlohmann::json& status) {
    describe_links(status, core.links());
    describe_pool(status, core.pool(), core.jobs());
    status["buffered_bytes"] = core.buffered_bytes();
    uint16_t port = 0;
    for (nlohmann::json& each : status["ports"])
      each["queued_bytes"] =
          each["queued_bytes"].get<uint64_t>() + core.queued_bytes(PortId{port++});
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
