#include "common/daemon/pool_status.h"

#include <nlohmann/json.hpp>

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
  if (!job.plan || job.plan->is_parked()) return json;
  json["plan"] = {{"epoch", job.plan->epoch.counter},
                  {"lanes", job.plan->lanes},
                  {"payload_bytes", job.plan->payload_bytes},
                  {"window", job.plan->window_chunks},
                  {"aggregators", name_of(job.plan->aggregators)},
                  {"staged", job.plan->is_staged},
                  {"flat_below_bytes", job.plan->flat_below.bytes},
                  {"widened_flat_below_bytes", job.plan->flat_below.widened_bytes}};
  for (const TreeStatus& tree : job.trees) {
    json["plan"]["trees"].push_back({{"lanes", tree.lanes}, {"switches", tree.switches}});
  }
  if (!job.plan->is_in_switch()) json["plan"]["reason"] = name_of(job.plan->fallback);
  if (!job.roots.empty()) json["plan"]["roots"] = job.roots;
  return json;
}

}  // namespace

StatusWriter snapshot_pool(const Pool& pool) {
  return [capacity = pool.capacity(), committed = pool.committed(),
          usages = pool.usages()](nlohmann::json& status) {
    status["pool_slots"] = capacity;
    status["slots_committed"] = committed;
    status["tenants"] = nlohmann::json::object();
    for (const Pool::TenantUsage& tenant : usages) {
      status["tenants"][tenant.name] = {{"weight", tenant.weight},
                                        {"lanes", tenant.lanes},
                                        {"slots_committed", tenant.committed},
                                        {"most_slots", tenant.most_slots}};
    }
  };
}

StatusWriter snapshot_jobs(std::vector<JobStatus> jobs) {
  return [jobs = std::move(jobs)](nlohmann::json& status) {
    status["jobs"] = nlohmann::json::array();
    for (const JobStatus& job : jobs) status["jobs"].push_back(to_json(job));
  };
}

}  // namespace weir
