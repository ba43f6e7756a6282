#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

Scenario shrinking_star(unsigned ranks) {
  Scenario scenario = star(ranks, {floats(100), floats(100), after(10ms), after(10ms)});
  scenario.jobs[0].calls_after_shrinking = {floats(5000), after(5ms)};
  return scenario;
}

// Returns when the last of them ended.
Duration require_survivors(const Scenario& scenario, const Ranks& survivors) {
  const std::vector<RankOutcome> ranks = simulate(scenario).jobs[0];
  require_agreement(ranks);
  Duration end{};
  for (const Rank rank : survivors) {
    REQUIRE_THAT(ranks[rank].failure.value_or(Failure{}).text, Catch::Equals(""));
    REQUIRE_FALSE(ranks[rank].shrinkings.empty());
    CHECK(ranks[rank].shrinkings.back().survivors == survivors);
    end = std::max(end, ranks[rank].ended.value_or(Duration::max()));
  }
  return end;
}

}  // namespace

TEST_CASE("an error blames the ranks that died, left or never called") {
  Scenario scenario = star(4, {floats(1), after(10ms)});
  JobScript& job = scenario.jobs[0];
  Ranks blamed{2};
  SECTION("a death") { job.ranks[2].ending = {{5ms, Departure::kDied}}; }
  SECTION("a departure") { job.ranks[2].calls.pop_back(); }
  SECTION("a dead host") {
    job.ranks[3].host = "h2";
    scenario.outages = {{"h2", 5ms}};
    blamed = {2, 3};
  }
  SECTION("a timeout") {
    job.timeout = 1s;
    job.ranks[1].calls[1] = job.ranks[2].calls[1] = after(5s);
    blamed = {1, 2};
  }
  CHECK(simulate(scenario).jobs[0][0].failure.value_or(Failure{}).blamed == blamed);
}

TEST_CASE("survivors agree at once, whenever a second rank dies") {
  for (Duration later{}; later < 400us; later += 3us) {
    CAPTURE(later.count());
    Scenario scenario = shrinking_star(5);
    for (Link& link : scenario.fabric.links) link.model.delay = 5us;
    scenario.jobs[0].ranks[0].ending = {{5ms, Departure::kDied}};
    scenario.jobs[0].ranks[3].ending = {{5ms + later, Departure::kDied}};
    CHECK(require_survivors(scenario, {1, 2, 4}) < 20ms);
  }
}

TEST_CASE("survivors go on without a rank that left, or a dead host") {
  Scenario scenario = shrinking_star(4);
  SECTION("a departure") { scenario.jobs[0].ranks[1].calls.resize(3); }
  SECTION("a dead host") { scenario.outages = {{"h1", 5ms}}; }
  SECTION("a host that dies during the vote") {
    scenario.jobs[0].ranks.push_back(scenario.jobs[0].ranks[0]);
    scenario.jobs[0].ranks[4].ending = {{5ms, Departure::kDied}};
    scenario.outages = {{"h1", 5ms}};
  }
  CHECK(require_survivors(scenario, {0, 2, 3}) < 4s);
}

TEST_CASE("survivors agree under the next controller, whenever the first one dies") {
  for (Duration later{}; later < 300us; later += 10us) {
    CAPTURE(later.count());
    Scenario scenario{spines_over_leaves(2, 2, 4)};
    for (Link& link : scenario.fabric.links) link.model.delay = 5us;
    scenario.jobs = {job_on(scenario.fabric, "job", {floats(1), after(2s)})};
    scenario.jobs[0].calls_after_shrinking = {floats(5000)};
    scenario.jobs[0].ranks.resize(4);
    scenario.jobs[0].ranks[2].ending = {{1s, Departure::kDied}};
    scenario.outages = {{scenario.fabric.controller().name, 1s + 100us + later}};
    require_survivors(scenario, {0, 1, 3});
  }
}

}  // namespace weir::sim
