// Idle jobs give their slots to those that work.
#include <catch2/catch.hpp>

#include "common/base/random.h"
#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

Fabric with_pools(Fabric fabric, uint64_t bytes) {
  for (Switch& node : fabric.switches) node.pool_bytes = bytes;
  for (Host& host : fabric.hosts) host.pool_bytes = bytes;
  return fabric;
}

JobScript& add_job(Scenario& scenario, Duration start, const std::vector<Call>& calls) {
  scenario.jobs.push_back(
      job_on(scenario.fabric, fmt::format("job{}", scenario.jobs.size()), calls));
  for (RankScript& rank : scenario.jobs.back().ranks) rank.start = start;
  return scenario.jobs.back();
}

TEST_CASE("more idle jobs than the pools hold can start, leave the switch to another, and work") {
  const bool has_spines = GENERATE(false, true);
  Scenario scenario{
      with_pools(has_spines ? spines_over_leaves(1, 2, 2) : star_fabric(2), 128 << 10)};
  for (int job = 0; job < 40; ++job) add_job(scenario, job * 5ms, {floats(1), after(8s)});
  JobScript& worker = add_job(scenario, 4s, {floats(100'000)});
  worker.tenant = "other";
  worker.aggregators = Aggregators::kSwitch;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs.back()[0].ended < 5s);
}

TEST_CASE("a job that was turned away gets the switch from idle ones") {
  Scenario scenario{star_fabric(2)};
  scenario.fabric.switches[0].pool_bytes = 64 << 10;
  for (int job = 0; job < 4; ++job) add_job(scenario, job * 5ms, {after(6s)});
  add_job(scenario, 100ms, std::vector<Call>(40, after(100ms)));
  CHECK(simulate_success(scenario).jobs.back()[0].plan->is_in_switch());
}

TEST_CASE("idle jobs that a rank has left give up their slots too") {
  Scenario scenario{with_pools(star_fabric(2), 64 << 10)};
  for (int job = 0; job < 20; ++job)
    add_job(scenario, job * 5ms, {floats(1)}).ranks[0].calls.push_back(after(20s));
  add_job(scenario, 3s, {floats(100'000)}).aggregators = Aggregators::kSharded;
  const Outcome outcome = simulate(scenario);
  require_success(scenario, outcome, 20);
  for (size_t job = 0; job < 20; ++job)
    check_failure(outcome.jobs[job][0], Cause::kPeerLeft, "rank 1", 25s);
}

TEST_CASE("a parked job waits for the jobs that took its slots, up to its call's timeout") {
  Scenario scenario{with_pools(star_fabric(2), 0)};
  scenario.fabric.switches[0].pool_bytes = 32 << 10;
  add_job(scenario, {}, {after(30s)});
  add_job(scenario, 5ms, {floats(1), after(3s)}).timeout = GENERATE(6s, 60s);
  add_job(scenario, 1s, std::vector<Call>(120, after(100ms)));
  const Outcome outcome = simulate(scenario);
  if (scenario.jobs[1].timeout == 6s) {
    check_failure(outcome.jobs[1][0], Cause::kTimeout, "waited for slots", 10s);
  } else {
    require_success(scenario, outcome, 1);
    CHECK(outcome.jobs[1][0].ended > 12s);
  }
}

TEST_CASE("parked jobs that wake at once take turns at the agents, however long each works") {
  Scenario scenario{with_pools(star_fabric(2), 32 << 10)};
  scenario.fabric.switches[0].pool_bytes = 0;
  add_job(scenario, {}, {after(60s)});
  std::vector<Call> calls(50, after(100ms, floats(1)));
  for (int job = 0; job < 3; ++job) add_job(scenario, (1 + job) * 1s, calls);
  for (size_t job = 1; job < scenario.jobs.size(); ++job) {
    for (RankScript& rank : scenario.jobs[job].ranks)
      rank.calls[0].compute_before = 8s - rank.start;
  }
  simulate_success(scenario);
}

TEST_CASE("idle jobs keep their plans while nobody wants their slots") {
  Scenario scenario{spines_over_leaves(1, 2, 2)};
  add_job(scenario, {}, {floats(1), after(10s)});
  CHECK(simulate_success(scenario).jobs[0][0].plan->epoch.counter == 1);
}

TEST_CASE("a parked job passes messages, and still names a rank that dies") {
  Scenario scenario{with_pools(star_fabric(2), 32 << 10)};
  for (int job = 0; job < 8; ++job) add_job(scenario, job * 5ms, {after(20s)});
  std::vector<RankScript>& ranks = scenario.jobs[1].ranks;
  Call message = after(5s, call_of(CollectiveKind::kMessage, 5000));
  for (const Rank rank : {Rank{0}, Rank{1}}) {
    message.to = message.from = static_cast<Rank>(1 - rank);
    ranks[rank].calls = {message, after(10s)};
  }
  ranks[1].ending = {6s, Departure::kDied};
  const RankOutcome survivor = simulate(scenario).jobs[1][0];
  CHECK(survivor.plan->is_parked());
  CHECK(survivor.completions.size() == 1);
  check_failure(survivor, Cause::kPeerDied, "rank 1", 7s);
}

// Ranks compute for about as long as it takes to be parked, so calls arrive at every step of
// parking.
TEST_CASE("parking sweep") {
  const uint64_t seed = GENERATE(range(uint64_t{0}, uint64_t{12}));
  CAPTURE(seed);
  Random random(seed);
  const bool has_spines = random.chance(0.4);
  Scenario scenario{
      with_pools(has_spines ? spines_over_leaves(2, 2, 3) : star_fabric(3), 64 << 10)};
  scenario.fabric.seed = seed;
  for (Link& link : scenario.fabric.links) link.model.faults = {0.03, 0.03, 0.03};
  if (has_spines && random.chance(0.5)) scenario.outages = {{"spine0", random.below(5000) * 1ms}};
  for (int job = 0; job < 14; ++job) {
    std::vector<Call> calls(4);
    for (Call& call : calls) {
      call = floats(random.below(9000));
      call.signature.reproducible = random.chance(0.3);
      call.compute_before = random.below(1500) * 1ms;
    }
    JobScript& script = add_job(scenario, random.below(500) * 1ms, calls);
    if (random.chance(0.3)) script.ranks.push_back(script.ranks[1]);
  }
  simulate_success(scenario);
}

}  // namespace
}  // namespace weir::sim
