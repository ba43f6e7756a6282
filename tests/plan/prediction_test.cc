// Predicted rates against the real cores, in the simulator.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "common/plan/planner.h"
#include "tools/sim/job_demand.h"
#include "tools/sim/summary.h"

namespace weir::sim {
namespace {

TEST_CASE("a switch behind a forwarding one is as fast as predicted", "[plan]") {
  const auto [pool, delay, trunk] = GENERATE(table<std::string, std::string, std::string>({
      {"16KiB", "1us", "100Gb/s"},
      {"64KiB", "1us", "100Gb/s"},
      {"64KiB", "1us", "400Gb/s"},
      {"128KiB", "10us", "100Gb/s"},
      {"8MiB", "20us", "400Gb/s"},
      {"8MiB", "1us", "100Gb/s"},
  }));
  const ScenarioFile file = parse_scenario(fmt::format(R"(
    policy = "single"
    switch = [{{name = "s0", pool = "{}"}}, {{name = "s1", pool = "0B"}}]
    host = [{{name = "h[0-3]"}}]
    link = [{{ends = ["h[0-3]", "s1"]}}, {{ends = ["s1", "s0"], delay = "{}", rate = "{}"}}]
    job = [{{size = "8MiB", iterations = 2}}])",
                                                       pool, delay, trunk),
                                           "file");
  const Topology topology(file.fabric);
  const Placement placement = plan_jobs(file.fabric, topology, demands_of(file, topology))[0];
  CAPTURE(pool, delay, trunk);
  CHECK(run_scenario(file).summary.jobs[0].bits_per_second ==
        Approx(placement.bits_per_second).epsilon(0.15));
}

}  // namespace
}  // namespace weir::sim
