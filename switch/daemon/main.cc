// weir-switch: the switch core on DPDK ports.
#include <nlohmann/json.hpp>

#include "common/dpdk/daemon.h"
#include "switch/core/switch_core.h"

namespace weir {
namespace {

nlohmann::json to_json(const JobStatus& job) {
  nlohmann::json json{{"name", job.name},
                      {"tenant", job.tenant},
                      {"state", job.state},
                      {"ranks", job.ranks},
                      {"collectives", job.collectives},
                      {"chunks_granted", job.chunks_granted},
                      {"waiting_for", job.waiting_for}};
  for (const auto& [rank, host] : job.hosts) json["hosts"][host].push_back(rank);
  if (!job.error.empty()) json["error"] = job.error;
  if (job.plan) {
    json["plan"] = {{"epoch", job.plan->epoch.counter},
                    {"lanes", job.plan->lanes},
                    {"payload_bytes", job.plan->payload_bytes},
                    {"window", job.plan->window_chunks}};
  }
  return json;
}

void serve(const DaemonOptions& options) {
  const Switch* const self = options.fabric.find_switch(options.node);
  if (self == nullptr) {
    throw Error("{} has no [[switch]] of that name; its first is '{}'",
                options.fabric_file.string(), options.fabric.controller().name);
  }
  Daemon daemon(options, *self, pool_slots(options.fabric, *self));
  SwitchCore core(options.fabric, *self, daemon.ports());
  Service nothing_else;
  daemon.run(core, nothing_else, [&](nlohmann::json& status) {
    status["pool_slots"] = core.pool().capacity();
    status["slots_committed"] = core.pool().committed();
    status["jobs"] = nlohmann::json::array();
    for (const JobStatus& job : core.jobs()) status["jobs"].push_back(to_json(job));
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
