// Collectives that hosts and racks add in stages.
#include <catch2/catch.hpp>

#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

constexpr uint64_t kCount = 1 << 18;
constexpr double kBytes = 4.0 * kCount;

// A staged job with `ranks[i]` ranks on host i.
Scenario staged(const Fabric& fabric, const std::vector<size_t>& ranks,
                const std::vector<Call>& calls) {
  Scenario scenario{fabric, {{.name = "job", .stages = Stages::kStaged}}};
  std::vector<RankScript>& scripts = scenario.jobs[0].ranks;
  for (size_t host = 0; host < ranks.size(); ++host)
    scripts.insert(scripts.end(), ranks[host], {fabric.hosts[host].name, calls});
  return scenario;
}

// The bytes that the node sent, as a multiple of the tensor's size.
double sent_by(const Outcome& outcome, const std::string& node) {
  return static_cast<double>(outcome.counters.at(node).tx_bytes) / kBytes;
}

TEST_CASE("a host's link carries a tensor once, in every collective and for any number of ranks") {
  using enum CollectiveKind;
  const CollectiveKind kind = GENERATE(kAllreduce, kReduce, kReduceScatter, kBroadcast, kAllgather);
  const bool has_blocks = kind == kReduceScatter || kind == kAllgather;
  const Outcome outcome = simulate_success(
      staged(star_fabric(3), {3, 1, 2}, {call_of(kind, has_blocks ? kCount / 6 : kCount)}));
  for (const char* host : {"h0", "h1", "h2"}) {
    CHECK(sent_by(outcome, host) < 1.1);
    CHECK(static_cast<double>(outcome.counters.at(host).rx_bytes) < 1.1 * kBytes);
  }
}

TEST_CASE("ranks that all share a host stay off its link") {
  const Outcome outcome = simulate_success(staged(star_fabric(1), {4}, {floats(kCount)}));
  CHECK(sent_by(outcome, "h0") < 0.05);
  CHECK(outcome.jobs[0][0].plan.value().fallback == FallbackReason::kOneHost);
}

TEST_CASE("agents add a rack before the spine carries it, also in racks of unequal size") {
  Scenario scenario = staged(without_switch_pools(spines_over_leaves(1, 2, 7)),
                             {2, 2, 2, 1, 2, 2, 3}, {floats(kCount + 3)});
  CHECK(sent_by(simulate_success(scenario), "spine0") < 2 * 1.2);
  scenario.jobs[0].stages = Stages::kFlat;
  CHECK(sent_by(simulate_success(scenario), "spine0") > 10);
}

TEST_CASE("a host with two links uses both") {
  Fabric fabric = star_fabric(2);
  fabric.links.insert(fabric.links.end(), {fabric.links[0], fabric.links[1]});
  for (Link& link : fabric.links) link.model.bits_per_second = 1'000'000'000;
  Scenario scenario = staged(fabric, {GENERATE(1U, 2U), 2}, {floats(kCount)});
  const RankOutcome rank = simulate_success(scenario).jobs[0][0];
  CHECK(to_seconds(rank.completions[0] - rank.starts[0]) < 0.6 * 8 * kBytes / 1e9);
}

TEST_CASE("a host's forgiven chunk is charged to all its ranks, within their bound") {
  Call call = floats(100'001);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  call.signature.tolerance = tolerance_of(0.05);
  Fabric fabric = GENERATE(star_fabric(4), without_switch_pools(spines_over_leaves(1, 2, 4)));
  fabric.mtu = 1500;
  for (Link& link : fabric.links) link.model.faults = kAllFaults;
  const auto ranks = simulate_success(staged(fabric, {3, 2, 1, 2}, {call, call})).jobs[0];
  CHECK(ranks[0].forgiven[0] > 0);
  CHECK(ranks[1].forgiven == ranks[0].forgiven);
  CHECK(ranks[2].forgiven == ranks[0].forgiven);
}

TEST_CASE("stages give the same bits in reproducible mode, whatever is lost") {
  Call call = floats(5'001, true);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kFloat16);
  Scenario scenario =
      staged(without_switch_pools(spines_over_leaves(1, 2, 5)), {3, 1, 2, 2, 1}, {call});
  scenario.fabric.mtu = 1500;
  const auto expected = simulate_success(scenario).jobs[0][0].result_hashes;
  for (Link& link : scenario.fabric.links) link.model.faults = kAllFaults;
  for (scenario.fabric.seed = 0; scenario.fabric.seed < 4; ++scenario.fabric.seed) {
    CHECK(simulate_success(scenario).jobs[0][0].result_hashes == expected);
  }
}

// Long links make the detour through a rack's agent too slow for small collectives.
Scenario flat_and_staged(const std::vector<Call>& calls) {
  Fabric fabric = without_switch_pools(spines_over_leaves(2, 2, 6));
  fabric.mtu = 1500;
  for (Link& link : fabric.links)
    link.model = {link.ends[0].starts_with('h') ? 10'000'000'000U : 500'000'000U, 50us};
  Scenario scenario = staged(fabric, {2, 2, 2, 2, 2, 2}, calls);
  scenario.jobs[0].stages = Stages::kAuto;
  return scenario;
}

Duration time_of_last_call(Scenario scenario, Stages stages) {
  scenario.jobs[0].stages = stages;
  const RankOutcome rank = simulate_success(scenario).jobs[0][0];
  return rank.completions.back() - rank.starts.back();
}

TEST_CASE("each size takes the faster of flat and staged") {
  const uint64_t count = GENERATE(2U, 1U << 16);
  const Scenario scenario = flat_and_staged({floats(count), floats(count), floats(count)});
  const double flat = to_seconds(time_of_last_call(scenario, Stages::kFlat));
  const double in_stages = to_seconds(time_of_last_call(scenario, Stages::kStaged));
  CHECK((flat < in_stages) == (count == 2));
  CHECK(to_seconds(time_of_last_call(scenario, Stages::kAuto)) < 1.1 * std::min(flat, in_stages));
}

TEST_CASE("16-bit floats go flat where their wide sums would make stages slower") {
  Fabric fabric = spines_over_leaves(1, 2, 4);
  fabric.switches[1].pool_bytes = fabric.switches[2].pool_bytes = 0;
  Call call = floats(1 << 19);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  const Scenario scenario = staged(fabric, {1, 1, 1, 1}, {call, call});
  const double flat = to_seconds(time_of_last_call(scenario, Stages::kFlat));
  const double in_stages = to_seconds(time_of_last_call(scenario, Stages::kStaged));
  CHECK((flat < in_stages) == call.signature.has_halves());
  CHECK(to_seconds(time_of_last_call(scenario, Stages::kAuto)) < 1.1 * std::min(flat, in_stages));
}

TEST_CASE("jobs that fill their hosts' pools outlive a takeover that stages other ones") {
  const Call call = after(500ms, floats(1));
  Scenario scenario =
      staged(without_switch_pools(spines_over_leaves(2, 2, 2)), {2, 2}, {call, call, call});
  for (Host& host : scenario.fabric.hosts) host.pool_bytes = 512 << 10;
  scenario.jobs.resize(22, scenario.jobs[0]);
  for (size_t job = 0; job < scenario.jobs.size(); ++job) {
    scenario.jobs[job].name = fmt::format("job{}", 99 - job);
    for (RankScript& rank : scenario.jobs[job].ranks) rank.start = job * 1ms;
  }
  scenario.outages = {{"spine0", 200ms}};
  simulate_success(scenario);
}

TEST_CASE("flat and staged collectives mix, over loss and a change of controller") {
  std::vector<Call> calls(300, floats(3));
  for (size_t call = 0; call < calls.size(); call += 75) calls[call] = floats(9'000);
  calls.back().compute_before = 1s;
  Scenario scenario = flat_and_staged(calls);
  scenario.fabric.seed = GENERATE(1U, 2U, 3U);
  for (Link& link : scenario.fabric.links) link.model.faults = {.loss = 0.03};
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 64;
  const RankOutcome rank = simulate_success(scenario).jobs[0][0];
  REQUIRE(rank.plan.value().flat_lanes > 0);
  scenario.outages = {{"spine0", rank.completions[74 * scenario.fabric.seed]}};
  CHECK(simulate_success(scenario).jobs[0][0].plan.value().epoch.controller == 1);
}

TEST_CASE("ranks that take different ways still learn that they disagree") {
  Scenario scenario = flat_and_staged({floats(2)});
  scenario.jobs[0].ranks[GENERATE(0U, 7U)].calls = {floats(1 << 16)};
  check_all_fail(scenario, Cause::kMismatch, "called allreduce(count=65536");
}

TEST_CASE("a broken path between two agents' stages is named") {
  Fabric fabric;
  for (const char* name : {"h0", "h1", "h2"}) fabric.add_host(name);
  fabric.add_default_links();
  Scenario scenario = staged(fabric, {2, 2, 2}, {floats(10'000)});
  scenario.link_faults = {{.link = 2, .is_down = true}};
  const Outcome outcome = simulate(scenario);
  for (const RankOutcome& rank : outcome.jobs[0])
    check_failure(rank, Cause::kUnreachable, "check the path between them", 6s);
}

TEST_CASE("a host's stage takes no slots of its agent") {
  Scenario scenario = staged(star_fabric(2), {2, 2}, {floats(kCount)});
  for (Host& host : scenario.fabric.hosts) host.pool_bytes = 0;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs[0][0].plan.value().is_staged);
  CHECK(sent_by(outcome, "h0") < 1.1);
}

TEST_CASE("a job goes flat when an agent has no room for its stages") {
  Fabric fabric = spines_over_leaves(1, 2, 4);
  fabric.switches[1].pool_bytes = fabric.switches[2].pool_bytes = 0;
  for (Host& host : fabric.hosts) host.pool_bytes = 6 * 8192;
  Scenario scenario = staged(fabric, {1, 1, 1, 1}, {floats(10'000)});
  scenario.jobs.push_back(scenario.jobs[0]);
  scenario.jobs[0].ranks[0].calls[0].compute_before = 1s;
  scenario.jobs[1].name = "late";
  for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 100ms;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs[0][0].plan.value().is_staged);
  CHECK(!outcome.jobs[1][0].plan.value().is_staged);
  CHECK(outcome.jobs[1][0].plan.value().is_in_switch());
}

TEST_CASE("a job on one host outlives its controller, and holds no slots") {
  const Call call = after(300ms, floats(50'000));
  Scenario scenario = staged(spines_over_leaves(2, 1, 1), {3}, {call, call, call, call, call});
  scenario.outages = {{"spine0", 100ms}};
  const Plan plan = simulate_success(scenario).jobs[0][0].plan.value();
  CHECK(plan.epoch.controller == 1);
  CHECK(plan.stays_on_one_host());
}

// The other hosts take a rank's departure to mean that they hold all that it had finished.
TEST_CASE("a rank that is not its host's leader may leave just before a change of plan") {
  Call call = floats(40'000);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  call.signature.kind = GENERATE(CollectiveKind::kAllreduce, CollectiveKind::kReduceScatter);
  Scenario scenario = staged(spines_over_leaves(2, 2, 2), {2, 3}, {call, call});
  scenario.fabric.seed = GENERATE(range(0U, 4U));
  for (Link& link : scenario.fabric.links) link.model.faults = {.loss = 0.05};
  const Duration end = simulate_success(scenario).jobs[0][1].completions.back();
  scenario.outages = {{"spine0", end - GENERATE(0us, 20us)}};
  simulate_success(scenario);
}

}  // namespace
}  // namespace weir::sim
