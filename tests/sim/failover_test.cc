// Deep trees, changes of plan, and slots that come back from stalled jobs.
#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

// The links are slow, so that even a small tensor is still in flight when a fault strikes.
Scenario two_racks(const std::vector<Call>& calls, uint64_t bits_per_second = 100'000'000) {
  Scenario scenario{spines_over_leaves(2, 2, 4)};
  scenario.fabric.mtu = 1500;
  for (Link& link : scenario.fabric.links) link.model.bits_per_second = bits_per_second;
  scenario.jobs.push_back(job_on(scenario.fabric, "job", calls));
  return scenario;
}

uint64_t aggregated_at(const Outcome& outcome, const std::string& node) {
  return outcome.counters.at(node).chunks_aggregated;
}

}  // namespace

TEST_CASE("leaves add their racks, and both spines add the leaves' partial sums") {
  Call call = floats(GENERATE(1U, 511U, 20'001U));
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16, DataType::kFloat16);
  call.signature.op = Op::kAvg;
  Scenario scenario = two_racks({call, floats(20'000)});
  for (Link& link : scenario.fabric.links) link.model.faults = kAllFaults;
  const Outcome outcome = simulate_success(scenario);
  CHECK(aggregated_at(outcome, "spine0") > 0);
  CHECK(aggregated_at(outcome, "spine1") > 0);
  CHECK(aggregated_at(outcome, "leaf0") > 0);
}

TEST_CASE("two spines give the same bits in reproducible mode, whatever is lost") {
  Call call = floats(5'001, true);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  Scenario scenario = two_racks({call});
  const auto expected = simulate_success(scenario).jobs[0][0].result_hashes;
  for (Link& link : scenario.fabric.links) link.model.faults = kAllFaults;
  for (scenario.fabric.seed = 0; scenario.fabric.seed < 5; ++scenario.fabric.seed) {
    CHECK(simulate_success(scenario).jobs[0][0].result_hashes == expected);
  }
}

TEST_CASE("a job goes on within two seconds of a spine's death, be that the controller or not") {
  Scenario scenario = two_racks(std::vector<Call>(9, floats(30'000)));
  const std::string victim = GENERATE("spine0", "spine1");
  const Duration death = GENERATE(range(1, 60, 7)) * 1ms;
  const uint8_t cores = GENERATE(as<uint8_t>(), 1, 2);
  for (Switch& node : scenario.fabric.switches) node.cores = cores;
  for (Host& host : scenario.fabric.hosts) host.cores = cores;
  scenario.outages = {{victim, death}};
  const Outcome outcome = simulate_success(scenario);
  CHECK(longest_call(outcome) > 100ms);
  CHECK(longest_call(outcome) < 2s);
  CHECK(recovery_time(outcome, death) < 2s);
}

TEST_CASE("a spine that restarts is used again, even if nobody has missed it") {
  Scenario scenario = two_racks(std::vector<Call>(12, after(300ms, floats(10'000))));
  const std::string victim = GENERATE("spine0", "spine1");
  const Duration restart = GENERATE(as<Duration>(), 310ms, 2s);
  scenario.outages = {{victim, 303ms, restart}};
  const uint64_t in_first_call = 10'000 / 256 + 1;
  CHECK(aggregated_at(simulate_success(scenario), victim) > 2 * in_first_call);
}

TEST_CASE("a job waits for a slow planner, at its start and after a failure") {
  Scenario scenario = two_racks(std::vector<Call>(6, floats(30'000)));
  scenario.planning_time = 8s;
  scenario.outages = {{"spine1", 8010ms}};
  CHECK(longest_call(simulate_success(scenario)) > 8s);
}

TEST_CASE("a running job makes way for another, and takes its place back") {
  Scenario scenario{spines_over_leaves(2, 2, 8)};
  scenario.fabric.mtu = 1500;
  scenario.fabric.tenants = {{"visitor", 3}};
  for (Link& link : scenario.fabric.links) {
    link.model = {link.ends[0].starts_with('h') ? 1'000'000'000U : 100'000'000U, 500us};
  }
  scenario.jobs.push_back(
      job_on(scenario.fabric, "resident", std::vector<Call>(30, floats(50'000))));
  scenario.jobs.push_back(job_on(scenario.fabric, "visitor", std::vector<Call>(8, floats(50'000))));
  scenario.jobs[0].ranks.resize(4);
  JobScript& visitor = scenario.jobs[1];
  visitor.tenant = "visitor";
  visitor.ranks.erase(visitor.ranks.begin(), visitor.ranks.begin() + 4);
  for (RankScript& rank : visitor.ranks) rank.start = 50ms;

  const Outcome outcome = simulate_success(scenario);
  const RankOutcome& resident = outcome.jobs[0][0];
  const auto time_of = [&](size_t call) {
    return to_seconds(resident.completions[call] - resident.starts[call]);
  };
  CHECK(resident.plan.value().epoch > outcome.jobs[1][0].plan.value().epoch);
  CHECK(outcome.overlap.calls[1] > 2 * outcome.overlap.calls[0]);
  CHECK(time_of(29) == Approx(time_of(1)).epsilon(0.1));
}

TEST_CASE("a job that found the only switch full moves there once it has room") {
  Scenario scenario = star(3, std::vector<Call>(40, floats(30'000)));
  scenario.fabric.switches[0].pool_bytes = 2 * 8192;
  for (Link& link : scenario.fabric.links) link.model = {1'000'000'000, 1us, kAllFaults};
  scenario.jobs.push_back(job_on(scenario.fabric, "holder", {floats(1)}));
  scenario.jobs[1].ranks[0].calls[0].compute_before = 500ms;
  for (RankScript& rank : scenario.jobs[0].ranks) {
    rank.start = 300ms;
    for (Call& call : rank.calls) call.compute_before = 20ms;
  }
  const Outcome outcome = simulate_success(scenario);
  CHECK(aggregated_at(outcome, "h0") > 0);
  CHECK(outcome.jobs[0][0].plan.value().is_in_switch());
}

// A job that makes a small call every 100 ms, for that many seconds.
Scenario two_racks_for(unsigned seconds) {
  return two_racks(std::vector<Call>(size_t{10} * seconds, after(100ms, floats(1000))));
}

TEST_CASE("a controller that was cut off takes its jobs back, though it had given them up") {
  Scenario scenario = two_racks_for(8);
  const Duration stop = GENERATE(3300, 3500, 3700, 3900, 6000) * 1ms;
  scenario.link_faults = {{0, 300ms, stop, true}, {2, 300ms, stop, true}};
  simulate_success(scenario);
}

TEST_CASE("jobs do not chase each other out of a switch that an ending job still holds") {
  Scenario scenario = two_racks_for(2);
  scenario.fabric.policy = GENERATE(Policy::kSingle, Policy::kPooled);
  for (Switch& node : scenario.fabric.switches) node.pool_bytes = 0;
  scenario.fabric.switches[1].pool_bytes = 2048;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.start = 500ms;
  scenario.jobs.push_back(scenario.jobs[0]);
  scenario.jobs[1].name = "second";
  scenario.jobs.push_back(job_on(scenario.fabric, "holder", {}));
  Call message = after(1500ms, call_of(CollectiveKind::kMessage, 1));
  message.to = message.from = 0;
  scenario.jobs[2].ranks[0].calls = {message};
  CHECK(simulate_success(scenario).jobs[0][0].plan.value().epoch.counter < 10);
}

TEST_CASE("after a takeover, a job that needs the one pool gets it back") {
  Scenario scenario = two_racks_for(2);
  for (Switch& node : scenario.fabric.switches) node.pool_bytes = 0;
  scenario.fabric.switches[1].pool_bytes = 2048;
  scenario.jobs.push_back(scenario.jobs[0]);
  scenario.jobs[1].name = "needy";
  scenario.jobs[1].aggregators = Aggregators::kSwitch;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.start = 100ms;
  scenario.outages = {{"spine0", 500ms}};
  CHECK(simulate_success(scenario).jobs[1][0].plan.value().is_in_switch());
}

TEST_CASE("messages go on after a rank has left and a switch has died") {
  Scenario scenario = two_racks({});
  for (const Rank rank : {Rank{0}, Rank{2}}) {
    Call message = after(1s, call_of(CollectiveKind::kMessage, 100));
    message.to = message.from = static_cast<Rank>(2 - rank);
    scenario.jobs[0].ranks[rank].calls.assign(6, message);
  }
  scenario.outages = {{"spine1", 500ms}};
  simulate_success(scenario);
}

TEST_CASE("a rail that the controller cannot reach only forwards") {
  Scenario scenario = star(4, {floats(100'000)});
  scenario.fabric.add_switch("s1");
  for (const Host& host : scenario.fabric.hosts)
    scenario.fabric.links.push_back({{host.name, "s1"}});
  CHECK(aggregated_at(simulate_success(scenario), "s1") == 0);
}

TEST_CASE("all ranks learn which leaf has died") {
  Scenario scenario = two_racks_for(2);
  scenario.outages = {{"leaf1", 200ms}};
  const Outcome outcome = simulate(scenario);
  for (const RankOutcome& rank : outcome.jobs[0])
    CHECK_THAT(rank.failure.value().text, Catch::Contains("leaf1"));
}

TEST_CASE("when no path remains, every rank learns within five seconds what cannot be reached") {
  Scenario scenario = two_racks(std::vector<Call>(6, floats(30'000)));
  scenario.outages = {{"spine0", 10ms}, {"spine1", 10ms}};
  const Outcome outcome = simulate(scenario);
  for (size_t rank = 0; rank < 4; ++rank) {
    const std::string other_rack = rank % 2 == 0 ? "ranks 1, 3" : "ranks 0, 2";
    check_failure(outcome.jobs[0][rank], Cause::kUnreachable, "cannot be reached by " + other_rack,
                  5s);
  }
}

TEST_CASE("ranks in different racks that disagree, or never call, are named") {
  Scenario scenario = two_racks({floats(8), floats(8)});
  SECTION("disagree") {
    scenario.jobs[0].ranks[1].calls[1] = scenario.jobs[0].ranks[3].calls[1] = floats(9);
    check_all_fail(scenario, Cause::kMismatch, "called allreduce(count=9");
  }
  SECTION("never call") {
    scenario.jobs[0].timeout = 2s;
    scenario.jobs[0].ranks[3].calls[1].compute_before = 1min;
    check_all_fail(scenario, Cause::kTimeout, "rank 3 (on h3) never called it");
  }
}

TEST_CASE("a job that stalls in mid-collective gives its slots to another, and later goes on") {
  Scenario scenario = star(4, {floats(400'000)});
  scenario.fabric.mtu = 1500;
  // In the smaller pool, the slots that are never lent do not hold the newcomer's reserve.
  scenario.fabric.switches[0].pool_bytes = GENERATE(32U, 64U) << 10;
  for (Link& link : scenario.fabric.links) link.model.delay = 2ms;
  scenario.jobs.push_back(scenario.jobs[0]);
  scenario.jobs[0].ranks.resize(2);
  scenario.jobs[1].name = "other";
  scenario.jobs[1].ranks.erase(scenario.jobs[1].ranks.begin(), scenario.jobs[1].ranks.begin() + 2);
  for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 100ms;
  // Rank 0 falls silent once its call has been heard, so the slots fill with rank 1's chunks alone.
  const Duration called = simulate_success(scenario).jobs[0][0].starts[0];
  scenario.link_faults = {{.link = 0, .start = called + 3ms, .stop = 2500ms, .is_down = true}};
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.counters.at("s0").takebacks == 1);
  // On its reserve alone, the other job would take over three seconds.
  CHECK(outcome.jobs[1][0].completions[0] < 1500ms);
  CHECK(outcome.jobs[0][0].completions[0] > 2500ms);
}

}  // namespace weir::sim
