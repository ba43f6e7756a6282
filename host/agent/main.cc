// weir-agent: the host core on a DPDK port, serving the applications of one host.
#include <nlohmann/json.hpp>

#include "common/dpdk/daemon.h"
#include "common/dpdk/link_status.h"
#include "common/dpdk/pool_status.h"
#include "common/os/key_files.h"
#include "host/agent/clients.h"

namespace weir {
namespace {

nlohmann::json to_json(const Member& member) {
  const control::Join& join = member.membership().request();
  nlohmann::json json{{"job", join.job},
                      {"tenant", join.tenant},
                      {"rank", join.rank},
                      {"state", member.has_started() ? "running" : "joining"},
                      {"collectives", member.completed()}};
  if (member.has_started()) json["aggregators"] = name_of(member.plan().aggregators);
  if (const Failure* const failure = member.failure()) {
    json["state"] = "ended";
    json["error"] = failure->text;
  }
  return json;
}

void describe_traffic(nlohmann::json& status, const Traffic& traffic) {
  uint64_t in_agents = 0;
  for (size_t reason = 1; reason < kDetourNames.size(); ++reason) {
    status["agent_bytes_by_reason"][std::string(kDetourNames[reason])] = traffic.on_trees[reason];
    in_agents += traffic.on_trees[reason];
  }
  status["bytes_by_path"] = {
      {"switch", traffic.on_trees[0]}, {"agents", in_agents}, {"direct", traffic.direct}};
}

void serve(const DaemonOptions& options) {
  const Host* const self = options.fabric.find_host(options.node);
  if (self == nullptr) {
    throw Error("{} has no [[host]] of that name; its first is '{}'", options.fabric_file.string(),
                options.fabric.hosts.front().name);
  }
  const Fabric& fabric = options.fabric;
  const Secrets secrets = load_secrets(fabric, options.fabric_file, Needs::kAnyKeys);
  const Access access(fabric, options.fabric_file);
  // A result for ranks here and elsewhere is kept both in the clear and sealed.
  const size_t buffers_per_slot = fabric.has_keys() ? 2 : 1;
  Daemon daemon(options, *self,
                fabric.pool_slots(*self) * buffers_per_slot + self->cores * kLoopbackFrames,
                secrets);
  HostCore core(fabric, *self, load<uint64_t>(secrets.entropy.data()), daemon.ports(), secrets,
                &daemon.crew());
  Clients clients(options.dir.agent_socket(self->name), access, core, daemon.poller());
  daemon.run(core, clients, [&](nlohmann::json& status) {
    describe_links(status, core.links());
    describe_pool(status, core.pool(), core.jobs());
    describe_traffic(status, core.traffic());
    status["clients"] = nlohmann::json::array();
    for (const Session& session : clients.sessions()) {
      if (session.member() != nullptr) status["clients"].push_back(to_json(*session.member()));
    }
  });
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  return weir::run_daemon(
      {"weir-agent", "One host of a Weir fabric: carries its applications' collectives.", "h0",
       weir::serve},
      argc, argv);
}
