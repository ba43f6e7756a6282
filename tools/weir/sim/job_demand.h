// A scenario's jobs, as the planner takes them.
#pragma once

#include "common/control/layout.h"
#include "tools/weir/sim/scenario_file.h"

namespace weir::sim {

inline std::vector<Demand> demands_of(const ScenarioFile& file, const Topology& topology) {
  std::vector<Demand> demands;
  for (const JobSpec& job : file.jobs) {
    Demand demand{.tenant = job.tenant,
                  .aggregators = job.aggregators,
                  .stages = job.stages,
                  .name = job.name,
                  .needs_order = job.signature.depends_on_order()};
    for (const std::string& host : job.rank_hosts) {
      demand.hosts.push_back(topology.graph().node_named(host).value_or(NodeId{}));
    }
    demand.can_be_root.assign(demand.hosts.size(), true);
    demands.push_back(std::move(demand));
  }
  return demands;
}

}  // namespace weir::sim
