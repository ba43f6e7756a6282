// Aggregators in agents.
#include "tests/sim/scenarios.h"

namespace weir::sim {
namespace {

Scenario mesh(unsigned ranks, const std::vector<Call>& calls) {
  Scenario scenario = star(ranks, calls);
  scenario.fabric.switches.clear();
  scenario.fabric.links.clear();
  scenario.fabric.add_default_links();
  return scenario;
}

void check_sharded(const std::vector<RankOutcome>& job, FallbackReason fallback, uint16_t lanes) {
  for (const RankOutcome& rank : job) {
    const Plan plan = rank.plan.value();
    CHECK(std::tuple(plan.aggregators, plan.fallback, plan.lanes) ==
          std::tuple(Aggregators::kSharded, fallback, lanes));
  }
}

}  // namespace

TEST_CASE("a job with no switch slots is sharded over its hosts, and all its ranks know why") {
  Scenario scenario = star(3, {floats(100'000)});
  SECTION("no pool") {
    scenario.fabric.switches[0].pool_bytes = 0;
    const Outcome outcome = simulate_success(scenario);
    check_sharded(outcome.jobs[0], FallbackReason::kNoPool, 3);
    CHECK(outcome.counters.at("s0").chunks_aggregated == 0);
    CHECK(outcome.counters.at("h2").chunks_aggregated == 16);
  }
  SECTION("a full pool, and a host with none") {
    scenario.fabric.switches[0].pool_bytes = 16 << 10;
    scenario.fabric.hosts[0].pool_bytes = 0;
    scenario.jobs.push_back(job_on(scenario.fabric, "late", {floats(100'000)}));
    scenario.jobs[0].ranks[0].calls[0].compute_before = 1s;
    for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 10ms;
    const Outcome outcome = simulate_success(scenario);
    CHECK(outcome.jobs[0][0].plan.value().is_in_switch());
    check_sharded(outcome.jobs[1], FallbackReason::kPoolFull, 2);
  }
  SECTION("no switch") {
    check_sharded(simulate_success(mesh(3, {floats(100'000)})).jobs[0], FallbackReason::kNoSwitch,
                  3);
  }
}

TEST_CASE("idle jobs get half of a switch's pool at most") {
  Scenario scenario = star(1, {floats(1)});
  scenario.fabric.switches[0].pool_bytes = 200 * 8192;
  scenario.jobs[0].ranks[0].calls[0].compute_before = 1s;
  for (int job = 1; job < 60; ++job) {
    scenario.jobs.push_back(scenario.jobs[0]);
    scenario.jobs.back().name = std::to_string(job);
  }
  const auto is_in_switch = [](const auto& job) { return job[0].plan.value().is_in_switch(); };
  // Three reserves of eight slots, six of four, and 26 of two.
  CHECK(std::ranges::count_if(simulate_success(scenario).jobs, is_in_switch) == 35);
}

TEST_CASE("a job too large for one offer is sharded, with two ranks to a host") {
  Scenario scenario =
      star(70, {floats(40'000), call_of(CollectiveKind::kAllgather, 3)}, kAllFaults);
  scenario.fabric.mtu = 1500;
  scenario.jobs[0].aggregators = Aggregators::kSharded;
  scenario.jobs[0].stages = Stages::kFlat;
  auto& ranks = scenario.jobs[0].ranks;
  for (size_t rank = 0; rank < 70; ++rank) ranks.push_back(ranks[rank]);
  check_sharded(simulate_success(scenario).jobs[0], FallbackReason::kRequested, 70);
}

TEST_CASE("reproducible bits are the same wherever the aggregators are") {
  const auto bits = [](Aggregators aggregators) {
    Scenario scenario = star(5, {floats(30'000, true)}, kAllFaults);
    scenario.jobs[0].aggregators = aggregators;
    return simulate_success(scenario).jobs[0][0].result_hashes;
  };
  CHECK(bits(Aggregators::kSharded) == bits(Aggregators::kSwitch));
  CHECK(bits(Aggregators::kServer) == bits(Aggregators::kSwitch));
}

TEST_CASE("sharding fills shaped links, which carry 2(n-1)/n of the tensor") {
  Scenario scenario = star(8, {floats(4'000'000)});
  scenario.jobs[0].aggregators = Aggregators::kSharded;
  for (Link& link : scenario.fabric.links) link.model.bits_per_second = 500'000'000;
  const Outcome outcome = simulate_success(scenario);
  CHECK(to_seconds(outcome.jobs[0][0].completions[0]) == Approx(1.75 * 0.256).epsilon(0.1));
  for (const auto& [node, counters] : outcome.counters) CHECK(counters.retransmits == 0);
}

TEST_CASE("agents that cannot reach each other say so") {
  const Call call = GENERATE(floats(100'000), call_of(CollectiveKind::kAlltoall, 1));
  Scenario scenario = mesh(3, {call});
  scenario.fabric.links.back().model.faults.loss = 1;
  const Outcome outcome = simulate(scenario);
  for (const size_t rank : {1U, 2U}) {
    check_failure(outcome.jobs[0][rank], Cause::kUnreachable, "does not answer that of rank");
  }
}

TEST_CASE("with no switch, the first host's death is named") {
  Scenario scenario = mesh(3, std::vector<Call>(20, floats(200'000)));
  scenario.outages = {{"h0", 300us}};
  check_failure(simulate(scenario).jobs[0][1], Cause::kUnreachable,
                "host h0 (198.19.0.1) has not answered host h1");
}

}  // namespace weir::sim
