#include "tests/sim/scenarios.h"

namespace weir::sim {

TEST_CASE("large jobs get right results under all faults at once") {
  const unsigned ranks = GENERATE(65U, 256U);
  const Call halves{{.count = 9000, .type = DataType::kBfloat16, .op = Op::kAvg}};
  Scenario scenario =
      star(ranks, {floats(0), floats(5000), halves, floats(2100, true)}, kAllFaults);
  scenario.fabric.mtu = GENERATE(as<uint16_t>(), 1500, 9000);
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.counters.at("s0").retransmits > 0);
  CHECK(outcome.counters.at("s0").dropped(Drop::kBadIcrc) > 0);
}

TEST_CASE("counts around a packet's size are right, on any number of lanes") {
  std::vector<Call> calls;
  for (const uint64_t count : {0U, 1U, 255U, 256U, 257U, 511U, 513U, 768U, 769U})
    calls.push_back(floats(count));
  Scenario scenario = star(GENERATE(1U, 2U, 3U), calls);
  scenario.fabric.mtu = 1500;
  scenario.fabric.switches[0].lanes = GENERATE(as<uint16_t>(), 1, 3);
  CHECK(simulate_success(scenario).counters.at("s0").chunks_aggregated == 18);
}

TEST_CASE("chunk, collective and packet numbers wrap under faults") {
  Scenario scenario = star(3, std::vector<Call>(300, floats(600)), kAllFaults);
  scenario.fabric.mtu = 1500;
  scenario.mutation_chance = 0.2;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 100;
  CHECK(simulate_success(scenario).mutations > 100);
}

TEST_CASE("reproducible results have the same bits whatever the faults and the pool") {
  const auto bits = [](uint64_t seed, bool reproducible) {
    Scenario scenario = star(6, {floats(30'000, reproducible)}, kAllFaults);
    scenario.fabric.seed = seed;
    scenario.fabric.switches[0].pool_bytes = seed % 2 == 0 ? 16 << 10 : 8 << 20;
    const Outcome outcome = simulate_success(scenario);
    if (reproducible && seed % 2 == 0)
      CHECK(outcome.counters.at("s0").dropped(Drop::kOutOfTurn) > 0);
    return outcome.jobs[0][0].result_hashes;
  };
  for (uint64_t seed = 2; seed < 8; ++seed) CHECK(bits(seed, true) == bits(1, true));
  // Without the mode the bits must differ, or these inputs would not be sensitive to order.
  CHECK(bits(1, false) != bits(2, false));
}

TEST_CASE("two jobs share a pool that is too small for both windows, by their tenants' weights") {
  Scenario scenario = star(2, {floats(2'000'000)});
  scenario.fabric.switches[0].pool_bytes = 48 * 8192;
  scenario.fabric.tenants = {{"heavy", 2}};
  for (Link& link : scenario.fabric.links) link.model.delay = 200us;
  scenario.jobs.push_back(job_on(scenario.fabric, "other", {floats(4'000'000)}));
  scenario.jobs[1].tenant = "heavy";
  const Outcome outcome = simulate_success(scenario);
  CHECK(to_seconds(outcome.jobs[0][0].completions[0]) ==
        Approx(to_seconds(outcome.jobs[1][0].completions[0])).epsilon(0.2));
}

TEST_CASE("a job that waits for a late rank does not slow another") {
  const auto finish = [](Duration lateness) {
    Scenario scenario = star(2, {floats(500'000)});
    scenario.fabric.switches[0].pool_bytes = 64 * 8192;
    scenario.jobs[0].ranks[0].calls[0].compute_before = lateness;
    scenario.jobs[0].ranks[1].calls[0].compute_before = 1s;
    scenario.jobs.push_back(job_on(scenario.fabric, "other", {floats(500'000)}));
    for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 10ms;
    return simulate_success(scenario).jobs[1][0].completions[0];
  };
  CHECK(finish(0s) == finish(1s));
}

TEST_CASE("a small all-reduce takes one round trip and one frame each way") {
  Scenario scenario = star(4, std::vector<Call>(100, floats(2)));
  for (Link& link : scenario.fabric.links) link.model.delay = 10us;
  const Outcome outcome = simulate_success(scenario);
  const auto& completions = outcome.jobs[0][0].completions;
  CHECK(completions[99] - completions[9] < 90 * 21us);
  CHECK(outcome.counters.at("h0").tx_frames < 110);
  CHECK(outcome.counters.at("h0").rx_frames < 110);
}

TEST_CASE("a rank that computes for a minute is waited for, and nothing is resent") {
  Scenario scenario = star(3, {floats(100'000), floats(100'000)});
  scenario.jobs[0].ranks[1].calls[1].compute_before = 60s;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs[0][0].completions[1] > 60s);
  for (const auto& [node, counters] : outcome.counters) CHECK(counters.retransmits == 0);
}

TEST_CASE("a shaped link is filled, and nothing is resent") {
  Scenario scenario = star(4, {floats(1'000'000)});
  for (Link& link : scenario.fabric.links) link.model.bits_per_second = 1'000'000'000;
  const Outcome outcome = simulate_success(scenario);
  CHECK(to_seconds(outcome.jobs[0][0].completions[0]) == Approx(0.032).epsilon(0.05));
  for (const auto& [node, counters] : outcome.counters) CHECK(counters.retransmits == 0);
}

TEST_CASE("the same seed gives the same trace, and another seed another") {
  Scenario scenario = star(4, {floats(50'000)}, kAllFaults);
  const uint32_t trace = simulate(scenario).trace_hash;
  CHECK(simulate(scenario).trace_hash == trace);
  ++scenario.fabric.seed;
  CHECK(simulate(scenario).trace_hash != trace);
}

}  // namespace weir::sim
