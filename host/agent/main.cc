// weir-agent: the host core on a DPDK port, serving the applications of one host.
#include <nlohmann/json.hpp>
#include <random>

#include "common/dpdk/daemon.h"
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
  if (const Failure* const failure = member.failure()) {
    json["state"] = "ended";
    json["error"] = failure->text;
  }
  return json;
}

uint64_t fresh_seed() {
  std::random_device entropy;
  return uint64_t{entropy()} << 32 | entropy();
}

void serve(const DaemonOptions& options) {
  const Host* const self = options.fabric.find_host(options.node);
  if (self == nullptr) {
    throw Error("{} has no [[host]] of that name; its first is '{}'", options.fabric_file.string(),
                options.fabric.hosts.front().name);
  }
  Daemon daemon(options, *self, 0);
  HostCore core(options.fabric, *self, fresh_seed(), daemon.ports());
  Clients clients(options.dir.agent_socket(self->name), core, daemon.poller());
  daemon.run(core, clients, [&](nlohmann::json& status) {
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
