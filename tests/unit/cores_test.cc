// The state that a node's cores share, tested on real threads.
#include <catch2/catch.hpp>

#include "tests/unit/threaded_fabric.h"
#include "tools/weir/sim/library.h"

namespace weir {
namespace {

constexpr uint16_t kRanks = 4;
constexpr size_t kCalls = 6;

Fabric star_with_cores(uint64_t pool_slots) {
  Fabric fabric = star_fabric(2);
  fabric.mtu = 1500;
  fabric.switches[0].cores = 3;
  fabric.switches[0].pool_bytes = pool_slots * payload_bytes_for(fabric.mtu);
  for (Host& host : fabric.hosts) host.cores = 2;
  fabric.give_each_core_a_lane();
  return fabric;
}

struct SummingRank {
  static size_t count_of(size_t call) { return call % 2 == 0 ? 30'000 + call : call; }

  void post_all(Rank rank) {
    for (size_t call = 0; call < kCalls; ++call) {
      std::vector<int32_t>& tensor = tensors.emplace_back(count_of(call));
      for (size_t index = 0; index < tensor.size(); ++index)
        tensor[index] = static_cast<int32_t>(index + call) * (rank + 1);
      auto* const bytes = reinterpret_cast<uint8_t*>(tensor.data());
      library->post(
          {{.count = tensor.size(), .kind = CollectiveKind::kAllreduce, .type = DataType::kInt32},
           std::chrono::minutes(1),
           bytes,
           bytes},
          call % 3 == 0, monotonic_now());
    }
  }

  size_t wrong() const {
    size_t count = 0;
    for (size_t call = 0; call < kCalls; ++call) {
      for (size_t index = 0; index < tensors[call].size(); ++index)
        count += tensors[call][index] == static_cast<int32_t>(index + call) * 10 ? 0U : 1U;
    }
    return count;
  }

  std::unique_ptr<sim::Library> library;
  std::vector<std::vector<int32_t>> tensors;
};

uint32_t borrow_all(SlotAccount& account) {
  uint32_t borrowed = 0;
  while (account.borrow(1)) ++borrowed;
  return borrowed;
}

}  // namespace

TEST_CASE("jobs come, sum and go while other cores run") {
  ThreadedFabric fabric(star_with_cores(GENERATE(200U, 4096U)));
  for (const Aggregators aggregators : {Aggregators::kAuto, Aggregators::kSharded}) {
    std::deque<SummingRank> ranks;
    for (const Stages stages : {Stages::kFlat, Stages::kStaged}) {
      const std::string job = fmt::format("{}-{}", name_of(aggregators), name_of(stages));
      for (Rank rank = 0; rank < kRanks; ++rank) {
        const JoinRequest request{job,         "job", rank, kRanks, std::chrono::minutes(1),
                                  aggregators, stages};
        ranks.push_back(
            {std::make_unique<sim::Library>(*fabric.hosts[rank / 2], request, monotonic_now())});
      }
    }
    const auto all = [&](auto test) {
      return fabric.run_until([&] {
        for (const SummingRank& rank : ranks) rank.library->poll(monotonic_now());
        return std::ranges::all_of(ranks, test);
      });
    };
    REQUIRE(all([](const SummingRank& rank) { return rank.library->can_post(); }));
    for (size_t index = 0; index < ranks.size(); ++index) ranks[index].post_all(index % kRanks);
    REQUIRE(all([](const SummingRank& rank) { return rank.library->completed() == kCalls; }));
    for (SummingRank& rank : ranks) {
      CHECK(rank.wrong() == 0);
      rank.library->close(Departure::kFinished);
    }
  }
  CHECK(fabric.run_until(
      [&] { return fabric.hosts[0]->member_count() + fabric.hosts[1]->member_count() == 0; }));
  CHECK(fabric.halts() == 0);
}

TEST_CASE("messages pass between all ranks while other cores run") {
  constexpr size_t kCount = 20'000;
  ThreadedFabric fabric(star_with_cores(4096));
  std::vector<Member*> members;
  for (Rank rank = 0; rank < kRanks; ++rank) {
    const JoinRequest request{"tenant", "job", rank, kRanks, std::chrono::minutes(1)};
    members.push_back(&fabric.hosts[rank / 2]->join(request, monotonic_now()));
  }
  REQUIRE(fabric.run_until([&] { return std::ranges::all_of(members, &Member::can_post); }));

  std::map<std::tuple<Side, Rank, Rank>, std::vector<uint8_t>> buffers;  // by sender and receiver
  uint32_t open = 0;
  const auto post = [&](Side side, Rank from, Rank to) {
    const bool is_send = side == Side::kSend;
    std::vector<uint8_t>& data = buffers[{side, from, to}];
    data.assign(kCount, static_cast<uint8_t>(is_send ? 1 + from * kRanks + to : 0));
    const Signature signature{kCount, CollectiveKind::kMessage, DataType::kUint8};
    members[is_send ? from : to]->post(
        TransferId{open++},
        {side, is_send ? to : from, 0, signature, data.data(), false, 0, std::chrono::minutes(1)},
        monotonic_now());
  };
  for (Rank pair = 0; pair < kRanks * kRanks; ++pair) {
    for (const Side side : {Side::kSend, Side::kReceive}) post(side, pair / kRanks, pair % kRanks);
  }
  REQUIRE(fabric.run_until([&] {
    for (Member* const member : members) open -= member->take_finished() ? 1U : 0U;
    return open == 0;
  }));
  for (const auto& [key, data] : buffers)
    CHECK(data == buffers.at({Side::kSend, std::get<1>(key), std::get<2>(key)}));
  CHECK(fabric.halts() == 0);
}

TEST_CASE("a lane that is refused many slots can still borrow a few") {
  ThreadedNode node(2, 1);
  Pool pool(PoolLimits{.slots = 256}, &node);
  const auto holder = pool.open_account("tenant", 1);
  const auto newcomer = pool.open_account("tenant", 1);
  holder->set_demand(200);
  REQUIRE(holder->borrow(200));
  newcomer->set_demand(100);
  CHECK_FALSE(newcomer->borrow(100));
  CHECK(newcomer->borrow(1));
}

TEST_CASE("a pool that cores share is as fair as one core's") {
  ThreadedNode workers(2, 1);
  Pool pool({.slots = 1024}, &workers);
  const auto heavy = pool.open_account("heavy", 2);
  const auto light = pool.open_account("light", 1);
  const uint32_t reserve = heavy->reserved_chunks() * kSlotsPerReservedChunk;
  REQUIRE(light->reserved_chunks() == heavy->reserved_chunks());
  light->set_demand(10'000);
  const uint32_t alone = borrow_all(*light);
  CHECK(alone == 1024 - 1024 / 32 - 2 * reserve);

  heavy->set_demand(10'000);
  CHECK(borrow_all(*heavy) == 0);
  light->give_back(alone);
  const uint32_t of_light = borrow_all(*light) + reserve;
  const uint32_t of_heavy = borrow_all(*heavy) + reserve;
  CHECK(of_light + of_heavy == alone + 2 * reserve);
  CHECK(of_heavy == Approx(2 * of_light).margin(2));

  SECTION("and slots that go round do not touch it") {
    const uint32_t stamp = pool.stamp();
    heavy->give_back(100);
    CHECK(borrow_all(*heavy) == 100);
    CHECK(pool.stamp() == stamp);
  }
  SECTION("and a lane that uses none keeps none") {
    heavy->give_back(of_heavy - reserve);
    heavy->rest();
    CHECK(pool.committed() == of_light + reserve);
  }
}

}  // namespace weir
