// Building blocks for simulated tests.
#pragma once

#include <catch2/catch.hpp>

#include "tools/sim/scenario.h"

namespace weir::sim {

using namespace std::chrono_literals;

inline constexpr Faults kAllFaults{0.05, 0.05, 0.05, 0.05};

inline Call floats(uint64_t count, bool reproducible = false) {
  return {{.count = count, .type = DataType::kFloat32, .reproducible = reproducible}};
}

// One rank on each host.
inline JobScript job_on(const Fabric& fabric, const std::string& name,
                        const std::vector<Call>& calls) {
  JobScript job{name};
  for (const Host& host : fabric.hosts) job.ranks.push_back({host.name, calls});
  return job;
}

inline Scenario star(unsigned ranks, const std::vector<Call>& calls, const Faults& faults = {}) {
  Scenario scenario{star_fabric(ranks)};
  for (Link& link : scenario.fabric.links) link.model.faults = faults;
  scenario.jobs.push_back(job_on(scenario.fabric, "job", calls));
  return scenario;
}

// The simulator has checked every result by the time that it returns.
inline void require_success(const Scenario& scenario, const Outcome& outcome, size_t job) {
  for (size_t rank = 0; rank < outcome.jobs[job].size(); ++rank) {
    const RankOutcome& result = outcome.jobs[job][rank];
    REQUIRE_THAT(result.failure.value_or(Failure{}).text, Catch::Equals(""));
    REQUIRE(result.completions.size() == scenario.jobs[job].ranks[rank].calls.size());
  }
}

inline Outcome simulate_success(const Scenario& scenario) {
  Outcome outcome = simulate(scenario);
  for (size_t job = 0; job < scenario.jobs.size(); ++job) require_success(scenario, outcome, job);
  return outcome;
}

}  // namespace weir::sim
