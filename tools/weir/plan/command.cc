#include "tools/weir/plan/command.h"

#include "tools/weir/output/print.h"
#include "tools/weir/plan/report.h"
#include "tools/weir/sim/job_demand.h"

namespace weir {
namespace {

PlanReport plan_file(const FabricOptions& options) {
  sim::ScenarioFile file = sim::parse_jobs(read_file(options.file), options.file);
  apply_options(options, file.fabric);
  PlanReport report{file.fabric, Topology(file.fabric)};
  const std::vector<Demand> demands = sim::demands_of(file, report.topology);
  const std::vector<Placement> placements = plan_jobs(file.fabric, report.topology, demands);
  for (size_t job = 0; job < demands.size(); ++job) {
    report.jobs.push_back({demands[job], placements[job]});
  }
  return report;
}

}  // namespace

int show_plan(const PlanOptions& options) {
  const PlanReport report = plan_file(options.fabric);
  const auto format = options.as_dot ? format_dot : (options.as_json ? format_json : format_text);
  output::print(format(report), "the plan");
  return 0;
}

}  // namespace weir
