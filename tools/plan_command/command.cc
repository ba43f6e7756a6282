#include "tools/plan_command/command.h"

#include <cstdio>

#include "tools/plan_command/report.h"
#include "tools/sim/job_demand.h"

namespace weir {
namespace {

PlanReport plan_file(const FabricOptions& options) {
  sim::ScenarioFile file = sim::parse_jobs(read_file(options.file), options.file);
  apply_options(options, file.fabric);
  PlanReport report{file.fabric, Topology(file.fabric)};
  const std::vector<Demand> demands = sim::demands_of(file, report.topology);
  const std::vector<Placement> placements = plan_jobs(file.fabric, report.topology, demands);
  for (size_t job = 0; job < demands.size(); ++job) {
    report.jobs.push_back({file.jobs[job].name, demands[job], placements[job]});
  }
  return report;
}

}  // namespace

int show_plan(const PlanOptions& options) {
  const PlanReport report = plan_file(options.fabric);
  if (options.as_dot) {
    fmt::print("{}", format_dot(report));
  } else {
    fmt::print("{}", options.as_json ? format_json(report) : format_text(report));
  }
  if (std::fflush(stdout) != 0) throw_system_error("cannot write the plan");
  return 0;
}

}  // namespace weir
