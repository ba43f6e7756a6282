// Results that must not depend on the plan. The simulator checks each against a scalar reference.
#include <catch2/catch.hpp>

#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

// The hosts have uneven numbers of ranks, and no host's ranks are consecutive.
Scenario on_uneven_hosts(const Fabric& fabric, const std::vector<Call>& calls) {
  Scenario scenario{fabric, {{.name = "job"}}};
  for (const char* host : {"h2", "h0", "h1", "h2", "h3", "h1", "h3", "h1", "h2"})
    scenario.jobs[0].ranks.push_back({host, calls});
  return scenario;
}

// A large all-reduce, a tiny one, a reduce-scatter, and an all-reduce that is streamed through a
// ring, whose chunks are checked one by one.
std::vector<Call> calls_of(DataType type, Op op, bool reproducible) {
  std::vector<Call> calls(4,
                          {{.count = 9001, .type = type, .op = op, .reproducible = reproducible}});
  calls[1].signature.count = 3;
  calls[2].signature.kind = CollectiveKind::kReduceScatter;
  calls[3].ring_bytes = 64 << 10;
  return calls;
}

std::vector<Scenario> in_every_place(const std::vector<Call>& calls) {
  std::vector<Scenario> scenarios;
  for (const Fabric& fabric : {star_fabric(4), spines_over_leaves(2, 2, 4)}) {
    for (const Aggregators place : kPlaces) {
      scenarios.push_back(on_uneven_hosts(fabric, calls));
      scenarios.back().jobs[0].aggregators = place;
    }
    scenarios.push_back(on_uneven_hosts(fabric, calls));
    scenarios.back().fabric.hosts[1].pool_bytes = 0;
    for (Switch& node : scenarios.back().fabric.switches) node.pool_bytes = 16 << 10;
    scenarios.push_back(on_uneven_hosts(fabric, calls));
    for (Link& link : scenarios.back().fabric.links) link.model.faults = kAllFaults;
  }
  return scenarios;
}

std::vector<uint32_t> bits_of(const Scenario& scenario) {
  return simulate_success(scenario).jobs[0][0].result_hashes;
}

TEST_CASE("reproducible bits are the same under every plan") {
  const DataType type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  const std::vector<Scenario> scenarios = in_every_place(calls_of(type, Op::kAvg, true));
  const auto expected = bits_of(scenarios[0]);
  for (const Scenario& scenario : scenarios) CHECK(bits_of(scenario) == expected);
}

TEST_CASE("reproducible bits are the same beside other jobs, and after a spine's death") {
  const std::vector<Call> calls(6, floats(30'000, true));
  Scenario scenario = on_uneven_hosts(spines_over_leaves(2, 2, 4), calls);
  for (Switch& node : scenario.fabric.switches) node.pool_bytes = 256 << 10;
  for (Link& link : scenario.fabric.links) link.model.bits_per_second = 1'000'000'000;
  const auto alone = bits_of(scenario);

  SECTION("beside other jobs") {
    const Call late = after(1s, floats(1));
    for (RankScript& rank : scenario.jobs[0].ranks) rank.start = 100ms;
    for (int job = 0; job < 12; ++job)
      scenario.jobs.push_back(job_on(scenario.fabric, fmt::format("idle{}", job), {late}));
    CHECK(bits_of(scenario) == alone);
  }
  SECTION("after a spine's death") {
    scenario.outages = {{GENERATE("spine0", "spine1"), 4ms}};
    const Outcome outcome = simulate_success(scenario);
    CHECK(outcome.duration > scenario.fabric.link_timeout * 5 / 6);
    CHECK(outcome.jobs[0][0].result_hashes == alone);
  }
}

TEST_CASE("a job gives up its deep trees at its first reproducible call, and keeps its stages") {
  const bool reproducible = GENERATE(false, true);
  Scenario scenario =
      on_uneven_hosts(spines_over_leaves(2, 2, 4), {floats(9000), floats(9000, reproducible)});
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs[0][0].plan->is_deep == !reproducible);
  CHECK(outcome.jobs[0][0].plan->is_staged);
  CHECK(outcome.duration < 20ms);
}

TEST_CASE("an integer average is the true mean under every plan") {
  const auto type = static_cast<DataType>(GENERATE(range(0, 8)));
  for (const Scenario& scenario : in_every_place(calls_of(type, Op::kAvg, false)))
    simulate_success(scenario);
}

TEST_CASE("the mean of more bytes than 16 bits could sum is right") {
  Scenario scenario{star_fabric(4), {{.name = "job"}}};
  const Call call{{.count = 100, .type = DataType::kUint8, .op = Op::kAvg}};
  for (size_t rank = 0; rank < 600; ++rank)
    scenario.jobs[0].ranks.push_back({scenario.fabric.hosts[rank % 4].name, {call}});
  simulate_success(scenario);
}

}  // namespace
}  // namespace weir::sim
