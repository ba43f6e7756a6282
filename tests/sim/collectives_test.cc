// Every kind of collective, and messages between ranks.
#include <fmt/core.h>

#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

using enum CollectiveKind;

Call send_to(Rank peer, uint64_t count, uint32_t tag = 0) {
  return {.signature = call_of(kMessage, count).signature, .to = peer, .tag = tag};
}

Call receive_from(Rank peer, uint64_t count, uint32_t tag = 0) {
  return {.signature = call_of(kMessage, count).signature, .from = peer, .tag = tag};
}

}  // namespace

TEST_CASE("every collective is right under all faults, wherever its aggregators are") {
  const Rank ranks = GENERATE(as<Rank>(), 1, 3, 8);
  std::vector<Call> calls;
  for (const uint64_t count : {0U, 1U, 256U, 257U, 3000U}) {
    for (size_t kind = 0; kind < static_cast<size_t>(kMessage); ++kind) {
      Call& call = calls.emplace_back(call_of(static_cast<CollectiveKind>(kind), count));
      if (call.signature.kind == kBarrier) call.signature = {.kind = kBarrier};
      if (call.signature.has_root()) call.signature.root = static_cast<Rank>(count % ranks);
      call.in_place = count % 2 == 0;
    }
  }
  Scenario scenario = star(ranks, calls, kAllFaults);
  scenario.fabric.mtu = 1500;
  scenario.mutation_chance = 0.05;
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 4;
  CHECK(simulate_success(scenario).jobs[0][0].plan.value().aggregators ==
        scenario.jobs[0].aggregators);
}

TEST_CASE("only owners send or get a payload") {
  const auto [kind, sent, received] = GENERATE(table<CollectiveKind, double, double>(
      {{kBroadcast, 0, 1}, {kReduce, 1, 0}, {kAllgather, 1, 3}, {kReduceScatter, 4, 1}}));
  constexpr double kBlockBytes = 4e6;
  const Counters host = simulate_success(star(4, {call_of(kind, 1'000'000)})).counters.at("h1");
  CHECK(static_cast<double>(host.tx_bytes) / kBlockBytes == Approx(sent).margin(0.15));
  CHECK(static_cast<double>(host.rx_bytes) / kBlockBytes == Approx(received).margin(0.15));
}

TEST_CASE("empty chunks share frames, at ranks and between aggregators") {
  constexpr Rank kRanks = 12;
  constexpr uint64_t kChunksInBlock = 200;
  // How many frames with a payload rank 1 sends and gets, in blocks. Without sharing, it would also
  // send or get a frame for every other chunk.
  const auto [kind, sent, received] =
      GENERATE_COPY(table<CollectiveKind, uint64_t, uint64_t>({{kBroadcast, 0, 1},
                                                               {kReduce, 1, 0},
                                                               {kAllgather, 1, kRanks - 1},
                                                               {kReduceScatter, kRanks, 1}}));
  Scenario scenario{spines_over_leaves(1, 2, kRanks / 2)};
  scenario.reception.poll_interval = 50us;
  const uint64_t count = kChunksInBlock * payload_bytes_for(scenario.fabric.mtu) / sizeof(int32_t);
  scenario.jobs.push_back(job_on(scenario.fabric, "job", {call_of(kind, count)}));
  const Outcome outcome = simulate_success(scenario);
  const uint64_t chunks = std::max(sent, received) > 1 ? kRanks * kChunksInBlock : kChunksInBlock;
  const Counters& host = outcome.counters.at("h1");
  CAPTURE(kind, host.chunks_sent, host.lane_frames);
  CHECK(host.chunks_sent < sent * kChunksInBlock + chunks / 4);
  CHECK(host.lane_frames < received * kChunksInBlock + chunks / 2);
}

TEST_CASE("messages and sharded roots use all of an agent's cores") {
  const bool is_sum = GENERATE(false, true);
  Scenario scenario = star(3, {call_of(is_sum ? kAllreduce : kAlltoall, 300'000)}, kAllFaults);
  for (Host& host : scenario.fabric.hosts) host.cores = 3;
  scenario.fabric.give_each_core_a_lane();
  if (GENERATE(false, true)) scenario.fabric.tenants = {{.name = "default", .key_file = "1"}};
  scenario.jobs[0].aggregators = Aggregators::kSharded;
  const Plan plan = simulate_success(scenario).jobs[0][0].plan.value();
  CHECK(plan.aggregators == Aggregators::kSharded);
  CHECK(plan.lanes == 3 * 3);
  CHECK(plan.features.has(Features::kMessageLanes));
}

TEST_CASE("no rank leaves a barrier before the last has come") {
  Scenario scenario = star(3, {Call{{.kind = kBarrier}}});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.jobs[0].ranks[2].calls[0].compute_before = 1s;
  CHECK(simulate_success(scenario).jobs[0][0].completions[0] > 1s);
}

TEST_CASE("ranks that call different collectives or roots all learn so") {
  const auto [usual, odd, words] = GENERATE(table<Call, Call, std::string>({
      {call_of(kBroadcast, 9000, 0), call_of(kBroadcast, 9000, 2),
       "broadcast(count=9000, int32, root=0); rank 2 called broadcast(count=9000, int32, root=2)"},
      {call_of(kReduce, 1, 1), call_of(kAllgather, 9000),
       "reduce(count=1, int32, sum, root=1); rank 2 called allgather(count=9000, int32)"},
      {call_of(kGather, 5, 0), call_of(kGather, 5, 1),
       "gather(count=5, int32, root=0); rank 2 called gather(count=5, int32, root=1)"},
      {call_of(kAlltoallv, 5), {{.kind = kBarrier}}, "alltoallv(int32); rank 2 called barrier()"},
  }));
  Scenario scenario = star(3, {call_of(kAlltoall, 20'000), usual}, kAllFaults);
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  scenario.jobs[0].ranks[2].calls[1] = odd;
  for (RankScript& rank : scenario.jobs[0].ranks) rank.most_in_flight = 2;
  const Outcome outcome = simulate(scenario);
  for (const RankOutcome& rank : outcome.jobs[0]) {
    CHECK(rank.completions.size() == 1);
    check_failure(rank, Cause::kMismatch, "collective 1: ranks 0-1 called " + words);
  }
}

TEST_CASE("messages are matched by tag, and in order within one") {
  Scenario scenario = star(2, {}, kAllFaults);
  scenario.fabric.seed = GENERATE(range(0U, 10U));
  auto& ranks = scenario.jobs[0].ranks;
  for (uint32_t i = 0; i < 300; ++i) {
    ranks[0].calls.push_back(send_to(1, i % 7 * 1000, i / 100));
    const uint32_t other = (i + 100) % 300;
    ranks[1].calls.push_back(receive_from(0, other % 7 * 1000, other / 100));
  }
  ranks[0].most_in_flight = ranks[1].most_in_flight = 300;
  CHECK(simulate_success(scenario).counters.at("s0").chunks_aggregated == 0);
}

TEST_CASE("a long message gets its credit whichever frames are lost") {
  Scenario scenario = star(2, {}, {.loss = 0.25});
  scenario.fabric.mtu = 1500;
  scenario.fabric.seed = GENERATE(range(0U, 100U));
  scenario.jobs[0].timeout = 30s;
  scenario.jobs[0].ranks[0].calls = {send_to(1, 256 * 12)};
  scenario.jobs[0].ranks[1].calls = {receive_from(0, 256 * 12)};
  simulate_success(scenario);
}

TEST_CASE("messages go on after a third rank has left") {
  Scenario scenario = star(3, {floats(10'000)}, {.loss = 0.1});
  scenario.jobs[0].aggregators = GENERATE(from_range(kPlaces));
  auto& ranks = scenario.jobs[0].ranks;
  ranks[1].calls.push_back(send_to(2, 50'000));
  ranks[2].calls.push_back(receive_from(1, 50'000));
  ranks[2].calls.back().compute_before = 2s;
  simulate_success(scenario);
}

TEST_CASE("a message with a rank that has gone spoils neither earlier collectives nor the blame") {
  Scenario scenario = star(4, {floats(5000), floats(1)}, {.loss = 0.2});
  scenario.fabric.seed = GENERATE(range(0U, 40U));
  auto& ranks = scenario.jobs[0].ranks;
  ranks[1].calls.insert(ranks[1].calls.begin() + 1, receive_from(0, 1));
  ranks[1].most_in_flight = 2;
  ranks[0].calls.pop_back();
  ranks[0].departure = Departure::kAborted;
  const Outcome outcome = simulate(scenario);
  for (size_t rank = 1; rank < 4; ++rank) {
    CHECK(outcome.jobs[0][rank].completions.size() == 1);
    check_failure(outcome.jobs[0][rank], Cause::kAborted, "rank 0 (on h0) aborted");
  }
}

TEST_CASE("a message that cannot finish says why") {
  Scenario scenario = star(3, {}, {.loss = 0.05});
  auto& ranks = scenario.jobs[0].ranks;
  ranks[0].calls = {send_to(1, 10, 4)};
  ranks[1].calls = {receive_from(0, 10, 4)};
  SECTION("its ends disagree") {
    ranks[1].calls = {receive_from(0, 11, 4)};
    ranks[2].calls = {receive_from(0, 1)};
    check_all_fail(scenario, Cause::kMismatch,
                   "the message from rank 0 to rank 1 with tag 4: rank 0 sends (count=10, int32), "
                   "but rank 1 expects (count=11, int32)");
  }
  SECTION("its peer has left") {
    const size_t stays = GENERATE(0U, 1U);
    ranks[1 - stays].calls.clear();
    check_failure(simulate(scenario).jobs[0][stays], Cause::kPeerLeft,
                  fmt::format("rank {} left the job before the message from rank 0", 1 - stays));
  }
  SECTION("its peer dies") {
    ranks[0].calls[0].compute_before = 1min;
    ranks[0].ending = {{1s, Departure::kDied}};
    check_failure(simulate(scenario).jobs[0][1], Cause::kPeerDied, "rank 0 (on h0) died");
  }
  SECTION("its peer never calls") {
    scenario.jobs[0].timeout = 2s;
    ranks[0].calls[0].compute_before = 1min;
    check_failure(simulate(scenario).jobs[0][0], Cause::kTimeout,
                  "rank 1 timed out waiting for rank 0 in the message from rank 0 to rank 1");
  }
}

}  // namespace weir::sim
