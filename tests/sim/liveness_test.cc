// How soon a dead link is routed around, and how long a silent node is waited for.
#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

Scenario two_racks() {
  Scenario scenario{spines_over_leaves(2, 2, 4)};
  scenario.planning_time = 100us;
  scenario.jobs.push_back(job_on(scenario.fabric, "job", std::vector<Call>(200, floats(10'000))));
  return scenario;
}

}  // namespace

TEST_CASE("a fault that the devices report costs round trips, and the planner's time") {
  Scenario scenario = two_racks();
  const Duration when = GENERATE(range(400, 420, 3)) * 1us;
  const size_t spine = GENERATE(0U, 1U);
  SECTION("a spine dies") {
    scenario.outages = {{scenario.fabric.switches[spine].name, when, {}, false}};
  }
  SECTION("a link goes down") {
    scenario.link_faults = {{.link = spine, .start = when, .is_down = true, .is_silent = false}};
  }
  CHECK(recovery_time(simulate_success(scenario), when) < 500us);
}

TEST_CASE("a silent fault costs `link_timeout`") {
  Scenario scenario = two_racks();
  const Duration timeout = scenario.fabric.link_timeout = GENERATE(as<Duration>(), 6ms, 300ms);
  scenario.outages = {{"spine1", 400us}};
  const Duration recovery = recovery_time(simulate_success(scenario), 400us);
  CHECK(recovery > timeout * 5 / 6);
  CHECK(recovery < timeout * 4 / 3);
}

TEST_CASE("a host may be silent for as long as `liveness` says, and no longer") {
  Scenario scenario = star(3, std::vector<Call>(20, floats(200'000)));
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  const Duration liveness = scenario.fabric.liveness = GENERATE(as<Duration>(), 1s, 20s);
  scenario.link_faults = {{2, 300us, liveness - 300ms, true}};
  simulate_success(scenario);
  scenario.link_faults[0].stop.reset();
  check_failure(simulate(scenario).jobs[0][0], Cause::kPeerDied,
                fmt::format("on h2 for {:g} s", to_seconds(liveness)), liveness + 2s);
}

TEST_CASE("the only switch may restart between collectives") {
  const Call first = floats(100'000);
  Scenario scenario = star(3, {first, after(GENERATE(100ms, 3000ms), first), first});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  if (GENERATE(false, true)) scenario.jobs[0].ranks.push_back(scenario.jobs[0].ranks[1]);
  scenario.outages = {{"s0", 50ms, GENERATE(51ms, 2500ms)}};
  simulate_success(scenario);
}

// The simulator checks that no call which returns has a wrong result.
TEST_CASE("a restart of the only switch at any moment fails all that it cuts short, or none") {
  Scenario scenario = star(3, {floats(1), floats(5'000), floats(1)}, {.loss = 0.1});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.fabric.seed = GENERATE(range(0U, 10U));
  const Duration start = simulate_success(scenario).jobs[0][0].starts[0];
  for (Duration when = start; when < start + 100us; when += 4us) {
    scenario.outages = {{"s0", when, when + 1ms}};
    const Outcome outcome = simulate(scenario);
    for (const RankOutcome& rank : outcome.jobs[0]) {
      CHECK((rank.completions.size() == 3) != rank.failure.has_value());
      CHECK(rank.ended < start + 5s);
    }
  }
}

}  // namespace weir::sim
