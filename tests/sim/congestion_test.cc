// Rates on the virtual clock, where they are exact.
#include <fmt/core.h>

#include "tests/sim/scenarios.h"

namespace weir::sim {
namespace {

constexpr uint64_t kBitsPerSecond = 100'000'000'000;

// The hosts are on a switch that only forwards, one link away from the one that aggregates.
Scenario behind_one_link(unsigned jobs, unsigned ranks, const std::vector<Call>& calls) {
  Scenario scenario;
  Fabric& fabric = scenario.fabric;
  // Other policies narrow the windows until there is no congestion to control.
  fabric.policy = Policy::kSingle;
  fabric.add_switch("top");
  fabric.add_switch("leaf").pool_bytes = 0;
  fabric.links.push_back({{"leaf", "top"}});
  while (scenario.jobs.size() < jobs) {
    JobScript job{fmt::format("job{}", scenario.jobs.size())};
    while (job.ranks.size() < ranks) {
      const std::string host = fabric.add_host(fmt::format("h{}", fabric.hosts.size())).name;
      fabric.links.push_back({{host, "leaf"}});
      job.ranks.push_back({host, calls});
    }
    scenario.jobs.push_back(job);
  }
  return scenario;
}

double share_of_link(uint64_t floats_sent, Duration time) {
  return static_cast<double>(floats_sent) * 32 / to_seconds(time) / kBitsPerSecond;
}

void check_fair_and_full(const Outcome& outcome, uint64_t floats_per_job) {
  const Duration first = outcome.jobs[0][0].completions.back();
  const Duration second = outcome.jobs[1][0].completions.back();
  CHECK(to_seconds(first) == Approx(to_seconds(second)).epsilon(0.1));
  CHECK(share_of_link(2 * floats_per_job, std::max(first, second)) > 0.9);
}

}  // namespace

TEST_CASE("two equal jobs share a bottleneck equally, and fill it") {
  const unsigned ranks = GENERATE(2U, 8U);
  const Outcome outcome =
      simulate_success(behind_one_link(2, ranks, {floats(500'000), floats(500'000)}));
  check_fair_and_full(outcome, uint64_t{ranks} * 1'000'000);
  CHECK(outcome.counters.at("leaf").ecn_marked > 0);
  CHECK(outcome.counters.at("h0").rate_cuts > 0);
}

TEST_CASE("two jobs on the same hosts share their links equally") {
  Scenario scenario = star(2, {floats(2'000'000)});
  scenario.jobs.push_back(job_on(scenario.fabric, "other", {floats(2'000'000)}));
  check_fair_and_full(simulate_success(scenario), 2'000'000);
}

TEST_CASE("an incast keeps its link busy, though its slowest rank sets the pace") {
  const Outcome outcome = simulate_success(behind_one_link(1, 24, {floats(500'000)}));
  CHECK(share_of_link(uint64_t{24} * 500'000, outcome.jobs[0][0].completions[0]) > 0.9);
}

}  // namespace weir::sim
