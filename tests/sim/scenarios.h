// Building blocks for simulated tests.
#pragma once

#include <catch2/catch.hpp>

#include "tools/weir/sim/scenario.h"

namespace weir::sim {

using namespace std::chrono_literals;

inline constexpr Faults kAllFaults{0.05, 0.05, 0.05, 0.05};

inline constexpr std::array kPlaces{Aggregators::kSwitch, Aggregators::kSharded,
                                    Aggregators::kServer};

inline Call call_of(CollectiveKind kind, uint64_t count, Rank root = 0) {
  return {{.count = count, .kind = kind, .type = DataType::kInt32, .root = root}};
}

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

inline void check_failure(const RankOutcome& rank, Cause cause, const std::string& words,
                          Duration by = 5s) {
  const Failure failure = rank.failure.value_or(Failure{.text = "no failure"});
  CHECK_THAT(failure.text, Catch::Contains(words));
  CHECK(failure.cause == cause);
  CHECK(rank.ended <= by);
}

inline void check_all_fail(const Scenario& scenario, Cause cause, const std::string& words) {
  const Outcome outcome = simulate(scenario);
  for (const RankOutcome& rank : outcome.jobs[0]) check_failure(rank, cause, words);
}

inline Outcome simulate_success(const Scenario& scenario) {
  Outcome outcome = simulate(scenario);
  for (size_t job = 0; job < scenario.jobs.size(); ++job) require_success(scenario, outcome, job);
  return outcome;
}

}  // namespace weir::sim
