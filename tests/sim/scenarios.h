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

// The call, made once the rank has computed for that long.
inline Call after(Duration compute, Call call = floats(3000)) {
  call.compute_before = compute;
  return call;
}

inline Fabric without_switch_pools(Fabric fabric) {
  for (Switch& node : fabric.switches) node.pool_bytes = 0;
  return fabric;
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

// Only checks that every call completed: simulate() has already checked the results.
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

// All who took part in a shrinking saw the same one. A rank that died in it saw nothing.
inline void require_agreement(const std::vector<RankOutcome>& ranks) {
  for (const RankOutcome& rank : ranks) {
    for (size_t step = 0; step < rank.shrinkings.size(); ++step) {
      const Shrinking& own = rank.shrinkings[step];
      uint64_t least = UINT64_MAX;
      for (const Rank survivor : own.survivors) {
        const std::vector<Shrinking>& seen = ranks[survivor].shrinkings;
        if (seen.size() <= step) {
          REQUIRE(ranks[survivor].failure);
          least = std::min(least, own.finished_by_all);
          continue;
        }
        REQUIRE(seen[step].survivors == own.survivors);
        REQUIRE(seen[step].finished_by_all == own.finished_by_all);
        least = std::min(least, seen[step].finished_here);
      }
      REQUIRE(own.finished_by_all == least);
    }
  }
}

// The longest that any rank of the first job took over one call.
inline Duration longest_call(const Outcome& outcome) {
  Duration longest{};
  for (const RankOutcome& rank : outcome.jobs[0]) {
    for (size_t call = 0; call < rank.completions.size(); ++call) {
      longest = std::max(longest, rank.completions[call] - rank.starts[call]);
    }
  }
  return longest;
}

// From a fault until every rank of the first job has completed three more calls. One or two could
// have been past the fault already.
inline Duration recovery_time(const Outcome& outcome, Duration fault) {
  Duration recovered{};
  for (const RankOutcome& rank : outcome.jobs[0]) {
    const auto next = std::ranges::upper_bound(rank.completions, fault);
    REQUIRE(rank.completions.end() - next >= 3);
    recovered = std::max(recovered, next[2]);
  }
  return recovered - fault;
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
