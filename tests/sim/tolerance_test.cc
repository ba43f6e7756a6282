// Tolerance under random loss and congestion. The simulator checks every sum and every bound.
#include <numeric>

#include "tests/sim/scenarios.h"

namespace weir::sim {
namespace {

constexpr uint64_t kChunks = 400;

Call tolerant(double tolerance, CollectiveKind kind = CollectiveKind::kAllreduce) {
  Call call = floats(kChunks * 256);
  call.signature.kind = kind;
  call.signature.tolerance = tolerance_of(tolerance);
  return call;
}

Scenario small_frames(unsigned ranks, const std::vector<Call>& calls, const Faults& faults = {}) {
  Scenario scenario = star(ranks, calls, faults);
  scenario.fabric.mtu = 1500;
  return scenario;
}

uint64_t forgiven_in(const Outcome& outcome) {
  uint64_t sum = 0;
  for (const RankOutcome& rank : outcome.jobs[0]) {
    sum = std::accumulate(rank.forgiven.begin(), rank.forgiven.end(), sum);
  }
  return sum;
}

uint64_t total(const Outcome& outcome, uint64_t Counters::* counter) {
  uint64_t sum = 0;
  for (const auto& [node, counters] : outcome.counters) sum += counters.*counter;
  return sum;
}

// Eight ranks send to a root in an agent, through a switch with little buffer. With congestion
// control they would not fill it.
Outcome incast(FlowControl setting, double tolerance) {
  Scenario scenario = small_frames(9, {tolerant(tolerance)});
  scenario.fabric.flow_control = setting;
  scenario.fabric.congestion = Congestion::kNone;
  scenario.fabric.switches[0].buffer_bytes = 64 << 10;
  scenario.jobs[0].aggregators = Aggregators::kServer;
  for (Link& link : scenario.fabric.links) link.model = {10'000'000'000, 5us};
  return simulate_success(scenario);
}

}  // namespace

TEST_CASE("bursts of loss are forgiven wherever the aggregators are, and counted alike") {
  Call halves = tolerant(0.1);
  halves.signature.type = DataType::kBfloat16;
  halves.signature.op = Op::kAvg;
  Scenario scenario = small_frames(4,
                                   {tolerant(0.1), halves, tolerant(0.1, CollectiveKind::kReduce),
                                    tolerant(0.1, CollectiveKind::kReduceScatter)},
                                   {.loss = 0.03, .burst = 8});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.fabric.flow_control =
      GENERATE(FlowControl::kTolerant, FlowControl::kPfc, FlowControl::kLossy);
  const Outcome outcome = simulate_success(scenario);
  for (size_t call = 0; call < 4; ++call) {
    CHECK(std::ranges::any_of(outcome.jobs[0], [&](auto& x) { return x.forgiven[call] > 0; }));
  }
  CHECK(total(outcome, &Counters::forgiven) == forgiven_in(outcome));
}

TEST_CASE("loss far above the tolerance spends each collective's budget, and the rest is resent") {
  constexpr uint64_t kBudget = kChunks / 50;
  Scenario scenario = small_frames(3, std::vector<Call>(3, tolerant(0.02)), {.loss = 0.25});
  scenario.fabric.switches[0].lanes = GENERATE(as<uint16_t>(), 1, 3);
  scenario.jobs[0].aggregators = GENERATE(Aggregators::kSwitch, Aggregators::kServer);
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 3;
  const Outcome outcome = simulate_success(scenario);
  for (const size_t rank : {1U, 2U}) {
    // A rank may waste budget on a chunk that did arrive, if the SACKs for it are lost.
    const auto [least, most] = std::ranges::minmax(outcome.jobs[0][rank].forgiven);
    CHECK((least > kBudget / 2 && most == kBudget));
    CHECK(outcome.counters.at("h" + std::to_string(rank)).retransmits > kChunks / 2);
  }
}

TEST_CASE("budgets are kept apart over many more collectives than can be open") {
  Call call = tolerant(0.25);
  call.signature.count = 4 * 256;
  Scenario scenario = small_frames(3, std::vector<Call>(300, call), {.loss = 0.2});
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 100;
  const Outcome outcome = simulate_success(scenario);
  for (const RankOutcome& rank : outcome.jobs[0]) {
    // About 0.59 of the calls lose a chunk, the last as often as the first.
    CHECK(std::count(rank.forgiven.end() - 100, rank.forgiven.end(), 1) > 40);
  }
}

TEST_CASE("a slow rank is never forgiven") {
  Scenario scenario = small_frames(3, {tolerant(0.9), tolerant(0.9)});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  SECTION("it calls late") { scenario.jobs[0].ranks[2].calls[1].compute_before = 10s; }
  SECTION("its link is slow") { scenario.fabric.links[2].model.bits_per_second = 20'000'000; }
  SECTION("its link is long") { scenario.fabric.links[2].model.delay = 20ms; }
  const Outcome outcome = simulate_success(scenario);
  CHECK(forgiven_in(outcome) == 0);
  CHECK(total(outcome, &Counters::retransmits) == 0);
}

TEST_CASE("a lone rank is never forgiven") {
  const Outcome outcome = simulate_success(small_frames(1, {tolerant(0.9)}, {.loss = 0.1}));
  CHECK(forgiven_in(outcome) == 0);
  CHECK(outcome.counters.at("h0").retransmits > 0);
}

TEST_CASE("an incast of lossless frames is paused, and loses nothing") {
  const Outcome outcome = incast(FlowControl::kPfc, GENERATE(0.0, 0.1));
  const Counters& counters = outcome.counters.at("s0");
  CHECK((counters.pauses_sent > 0 && total(outcome, &Counters::paused_ns) > 0));
  CHECK(counters.dropped(Drop::kCongestion) + counters.dropped(Drop::kNoHeadroom) == 0);
  CHECK(forgiven_in(outcome) + total(outcome, &Counters::retransmits) == 0);
  CHECK(total(outcome, &Counters::pause_watchdogs) == 0);
}

TEST_CASE("an exact incast under `tolerant` turns lossless, and so loses less than under `lossy`") {
  const Counters tolerant = incast(FlowControl::kTolerant, 0).counters.at("s0");
  const Counters lossy = incast(FlowControl::kLossy, 0).counters.at("s0");
  CHECK(tolerant.pauses_sent > 0);
  CHECK(tolerant.dropped(Drop::kCongestion) < lossy.dropped(Drop::kCongestion) / 2);
}

TEST_CASE("an incast of lossy frames is dropped, marked and never paused") {
  const auto [setting, tolerance] = GENERATE(table<FlowControl, double>(
      {{FlowControl::kLossy, 0}, {FlowControl::kLossy, 0.5}, {FlowControl::kTolerant, 0.5}}));
  const Outcome outcome = incast(setting, tolerance);
  const Counters& counters = outcome.counters.at("s0");
  CHECK((counters.dropped(Drop::kCongestion) > 0 && counters.pauses_sent == 0));
  CHECK(counters.ecn_marked > 0);
  CHECK((forgiven_in(outcome) > 0) == (tolerance > 0));
}

}  // namespace weir::sim
