// Fabrics whose tenants have keys.
#include <catch2/catch.hpp>

#include "common/transport/association.h"
#include "tests/sim/fabrics.h"
#include "tests/unit/fake_ports.h"
#include "tools/weir/sim/seal_checker.h"

namespace weir::sim {
namespace {

Tenant keyed(const std::string& name, const std::string& key) {
  return {.name = name, .key_file = key};
}

Scenario keyed_star(unsigned ranks, const std::vector<Call>& calls, const Faults& faults = {}) {
  Scenario scenario = star(ranks, calls, faults);
  scenario.fabric.tenants = {keyed("default", "1"), keyed("other", "2")};
  return scenario;
}

uint64_t total(const Outcome& outcome, Drop reason) {
  uint64_t count = 0;
  for (const auto& [name, counters] : outcome.counters) count += counters.dropped(reason);
  return count;
}

}  // namespace

TEST_CASE("a job with keys drops nothing on a clean fabric, and loses little time to handshakes") {
  Scenario scenario = keyed_star(4, {floats(100'000), call_of(CollectiveKind::kAlltoall, 5000)});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  const Outcome outcome = simulate_success(scenario);
  for (const Drop reason : {Drop::kUnsealed, Drop::kWrongKey, Drop::kBadTag, Drop::kReplayed})
    CHECK(total(outcome, reason) == 0);
  scenario.fabric.tenants.clear();
  CHECK(outcome.duration < simulate_success(scenario).duration + 100us);
}

TEST_CASE("keys are renewed as they wear out, under every fault and mutated frames") {
  Scenario scenario =
      keyed_star(3, {floats(200'000), call_of(CollectiveKind::kAlltoall, 50'000)}, kAllFaults);
  scenario.fabric.mtu = 1500;
  scenario.fabric.suite.frames_per_key = 64;
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.mutation_chance = 0.05;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.counters.at("h0").retransmits > 0);
  for (const Drop reason : {Drop::kWrongKey, Drop::kBadTag, Drop::kReplayed, Drop::kStale})
    CHECK(total(outcome, reason) > 0);
}

TEST_CASE("a rank is told what is wrong with its key") {
  Scenario scenario = keyed_star(2, {floats(10)});
  scenario.jobs[0].timeout = 5s;
  std::string words;
  SECTION("it differs") {
    scenario.own_tenants["h1"] = {keyed("default", "3"), keyed("other", "2")};
    words = "wrong key: host h1 and switch s0 have different keys for tenant 'default'";
  }
  SECTION("its host has no keys") {
    scenario.own_tenants["h1"] = {};
    words = "switch s0 admits only tenants with keys, and host h1 has none";
  }
  SECTION("the switch has no keys") {
    scenario.own_tenants["s0"] = {};
    words = "host h1 has keys, but switch s0 has none";
  }
  SECTION("the fabric does not list its tenant") {
    scenario.jobs[0].tenant = "third";
    words = "admits only tenants with keys, and 'third' is none of them";
  }
  check_failure(simulate(scenario).jobs[0][1], Cause::kRefused, words, 1100ms);
}

TEST_CASE("a switch with the wrong key is named") {
  Scenario scenario{spines_over_leaves(1, 2, 8)};
  scenario.fabric.tenants = {keyed("default", "1")};
  scenario.fabric.switches[0].pool_bytes = 0;
  scenario.own_tenants["leaf1"] = {keyed("default", "2")};
  scenario.jobs = {job_on(scenario.fabric, "job", {floats(100'000)})};
  check_all_fail(scenario, Cause::kUnreachable, "wrong key: switch spine0 and switch leaf1");
}

TEST_CASE("a host that holds only its own tenant's key still hears of a dead spine") {
  Scenario scenario{spines_over_leaves(2, 2, 4)};
  scenario.fabric.tenants = {keyed("other", "2"), keyed("default", "1")};
  scenario.missing_keys = {{"h1", "other"}, {"h2", "other"}};
  scenario.jobs = {job_on(scenario.fabric, "job", {floats(100'000), after(2s, floats(100'000))})};
  scenario.outages = {{"spine0", 1s}};
  CHECK(simulate_success(scenario).counters.at("h1").dropped(Drop::kWrongKey) == 1);
  scenario.jobs[0].tenant = "other";
  scenario.jobs[0].timeout = 1s;
  check_failure(simulate(scenario).jobs[0][1], Cause::kRefused,
                "host h1 has no key for tenant 'other'", 1ms);
}

TEST_CASE("one tenant's many jobs leave room for another's") {
  Scenario scenario = keyed_star(2, {floats(10)});
  scenario.fabric.mtu = 1500;
  scenario.fabric.switches[0].pool_bytes = 128 << 10;
  for (Host& host : scenario.fabric.hosts) host.pool_bytes = 32 << 10;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.start = 500ms;
  // One rank of each is in a call, so none can be parked.
  while (scenario.jobs.size() <= 60) {
    scenario.jobs.push_back(
        job_on(scenario.fabric, fmt::format("stalled{}", scenario.jobs.size()), {floats(10)}));
    scenario.jobs.back().ranks[1].calls[0].compute_before = 5s;
    scenario.jobs.back().tenant = "other";
  }
  const Outcome outcome = simulate(scenario);
  require_success(scenario, outcome, 0);
  CHECK(outcome.jobs[0][0].plan->is_in_switch());
  // The sixty jobs' first plans take epochs up to 60. A later epoch shows that a job found no room.
  CHECK(std::ranges::count_if(
            outcome.jobs, [](const auto& job) { return job[0].plan->epoch.counter > 60; }) > 10);
}

TEST_CASE("the nonce checker sees a node that restarts with the same randomness") {
  const Fabric fabric = keyed_star(1, {}).fabric;
  SealChecker checker(fabric);
  const auto start_and_greet = [&](uint64_t entropy, Rank sender) {
    FakePorts ports(1);
    Keyring keyring(fabric, simulated_secrets(fabric, entropy));
    const Route route{.remote = fabric.controller().address, .tenant = TenantId{1}};
    Association(*keyring.find(route.tenant)).send(ports, route, {.header = {.sender = sender}});
    WeirFrame frame = read_frame(ports.peek({}).front()).value();
    checker.check_sent(frame);
  };
  start_and_greet(1, 0);
  CHECK_NOTHROW(start_and_greet(2, 1));
  CHECK_THROWS_WITH(start_and_greet(1, 1), Catch::Contains("sealed two messages"));
}

}  // namespace weir::sim
