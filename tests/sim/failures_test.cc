#include "tests/sim/scenarios.h"

namespace weir::sim {
TEST_CASE("ranks that disagree all learn who called what, after finishing what they agreed on") {
  const auto [odd, words] = GENERATE(table<Signature, std::string>({
      {{.count = 0, .type = DataType::kFloat32}, "count=0, float32, sum"},
      {{.count = 20'001, .type = DataType::kFloat32}, "count=20001, float32, sum"},
      {{.count = 20'000, .type = DataType::kInt32}, "count=20000, int32, sum"},
      {{.count = 20'000, .type = DataType::kFloat32, .op = Op::kMax}, "count=20000, float32, max"},
      {floats(20'000, true).signature, "count=20000, float32, sum, reproducible"},
  }));
  Scenario scenario = star(4, {floats(50'000), floats(20'000), floats(1)}, kAllFaults);
  scenario.fabric.switches[0].lanes = GENERATE(as<uint16_t>(), 1, 2);
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.jobs[0].ranks[2].calls[1].signature = odd;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 3;
  const Outcome outcome = simulate(scenario);
  for (const RankOutcome& rank : outcome.jobs[0]) {
    CHECK(rank.completions.size() == 1);
    check_failure(rank, Cause::kMismatch,
                  "collective 1: ranks 0-1, 3 called allreduce(count=20000, float32, sum); "
                  "rank 2 called allreduce(" +
                      words + ")");
  }
}

TEST_CASE("a rank that dies or aborts is named, and another job runs on") {
  const auto [departure, cause, words] = GENERATE(table<Departure, Cause, std::string>({
      {Departure::kDied, Cause::kPeerDied, "rank 1 (on h1) died"},
      {Departure::kAborted, Cause::kAborted, "rank 1 (on h1) aborted"},
  }));
  Scenario scenario = star(3, std::vector<Call>(20, floats(200'000)));
  scenario.fabric.switches[0].pool_bytes = 256 << 10;
  scenario.jobs.push_back(job_on(scenario.fabric, "other", std::vector<Call>(10, floats(200'000))));
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.jobs[0].ranks[1].ending = {{300us, departure}};
  const Outcome outcome = simulate(scenario);
  check_failure(outcome.jobs[0][0], cause, words, 10ms);
  check_failure(outcome.jobs[0][2], cause, words, 10ms);
  require_success(scenario, outcome, 1);
}

// To other nodes, a frozen agent is the same as a dead one: it falls silent.
TEST_CASE("a dead agent's rank is named within five seconds, and another job runs on") {
  Scenario scenario = star(3, std::vector<Call>(20, floats(200'000)));
  scenario.fabric.switches[0].pool_bytes = 256 << 10;
  scenario.jobs.push_back(
      job_on(scenario.fabric, "other", std::vector<Call>(10, after(500ms, floats(200'000)))));
  scenario.jobs[1].ranks.resize(2);
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.outages = {{"h2", 300us}};
  const Outcome outcome = simulate(scenario);
  for (const size_t rank : {0U, 1U})
    check_failure(outcome.jobs[0][rank], Cause::kPeerDied, "rank 2 (on h2) is lost", 5s);
  require_success(scenario, outcome, 1);
}

TEST_CASE("a dead or restarted switch is named, and a later job uses the new one") {
  Scenario scenario = star(2, std::vector<Call>(20, floats(200'000)));
  scenario.outages = {{"s0", 300us}};
  check_all_fail(scenario, Cause::kUnreachable, "switch s0 (198.18.0.1) has not answered");

  scenario.outages[0].stop = 1ms;
  scenario.jobs.push_back(job_on(scenario.fabric, "job", {floats(200'000)}));
  for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 2ms;
  const Outcome outcome = simulate(scenario);
  check_failure(outcome.jobs[0][0], Cause::kUnreachable, "it was restarted");
  require_success(scenario, outcome, 1);
}

TEST_CASE("a rank that leaves fails only the collectives that it has not done") {
  Scenario scenario = star(3, {floats(50'000), floats(50'000)}, {.loss = 0.2});
  scenario.fabric.seed = GENERATE(range(0U, 10U));
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.jobs[0].ranks[0].calls.pop_back();
  const Outcome outcome = simulate(scenario);
  CHECK(outcome.jobs[0][1].completions.size() == 1);
  check_failure(outcome.jobs[0][1], Cause::kPeerLeft,
                "rank 0 (on h0) left the job before collective 1");
}

TEST_CASE("a timeout names the ranks that never called, or never joined") {
  Scenario scenario = star(4, {floats(8), floats(8)});
  scenario.jobs[0].timeout = 2s;
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  SECTION("called") {
    scenario.jobs[0].ranks[2].calls[1].compute_before = 1min;
    scenario.jobs[0].ranks[3].calls[1].compute_before = 1min;
    check_all_fail(scenario, Cause::kTimeout, "in collective 1: ranks 2-3 never called it");
  }
  SECTION("joined") {
    for (RankScript& rank : scenario.jobs[0].ranks) rank.claimed_size = 5;
    check_all_fail(scenario, Cause::kTimeout, "rank 4 never joined");
  }
}

TEST_CASE("a job that cannot work fails on every rank, with the values that are wrong") {
  Scenario scenario = star(3, {floats(8)});
  scenario.jobs[0].ranks[2].start = 1s;
  SECTION("MTUs differ") {
    scenario.host_mtus["h1"] = 1500;
    check_all_fail(scenario, Cause::kMismatch,
                   "h1 (rank 1) has MTU 1500, but switch s0 has MTU 9000");
  }
  SECTION("the path drops jumbo frames") {
    scenario.longest_frame = 1518;
    check_all_fail(scenario, Cause::kUnreachable, "8192 bytes of payload do not");
  }
  SECTION("sizes differ") {
    scenario.jobs[0].ranks[1].claimed_size = 2;
    check_all_fail(scenario, Cause::kMismatch, "rank 0 (on h0) says 3, but rank 1 (on h1) says 2");
  }
  SECTION("the pool is empty") {
    scenario.fabric.switches[0].pool_bytes = 0;
    scenario.jobs[0].aggregators = Aggregators::kSwitch;
    check_all_fail(scenario, Cause::kRefused, "pool of switch s0 (0 B) has no room");
  }
  SECTION("all pools are empty") {
    scenario.fabric.switches[0].pool_bytes = 0;
    for (Host& host : scenario.fabric.hosts) host.pool_bytes = 0;
    check_all_fail(scenario, Cause::kRefused, "none of this job's hosts has room");
  }
  SECTION("choices of aggregators differ") {
    scenario.jobs[0].ranks[1].claimed_aggregators = Aggregators::kServer;
    check_all_fail(scenario, Cause::kMismatch, "says auto, but rank 1 (on h1) says server");
  }
}

TEST_CASE("a second claim to a rank is refused") {
  Scenario scenario = star(2, {floats(8)});
  scenario.jobs[0].timeout = 4s;
  scenario.jobs[0].ranks[1].claimed_rank = 0;
  check_failure(simulate(scenario).jobs[0][1], Cause::kRefused, "already has a rank 0, on h0");
}

TEST_CASE("a restarted job does not meet its earlier self") {
  Scenario scenario = star(3, std::vector<Call>(5, floats(100'000)), kAllFaults);
  scenario.mutation_chance = 0.3;
  scenario.fabric.seed = GENERATE(range(0U, 5U));
  scenario.jobs.push_back(scenario.jobs[0]);
  scenario.jobs[0].ranks[0].calls[2].compute_before = 1min;
  scenario.jobs[0].ranks[0].ending = {{1s, Departure::kDied}};
  for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 1s;
  const Outcome outcome = simulate(scenario);
  check_failure(outcome.jobs[0][1], Cause::kPeerDied, "rank 0");
  require_success(scenario, outcome, 1);
}

}  // namespace weir::sim
