// Windows and installed vertices, apart from any network.
#include <catch2/catch.hpp>

#include "common/aggregator/job_table.h"
#include "common/aggregator/lane.h"
#include "common/aggregator/pool.h"
#include "tests/unit/fake_ports.h"

namespace weir {
namespace {

constexpr Plan kPlan{
    .epoch = {1, 0}, .ranks = 1, .payload_bytes = 8192, .lanes = 1, .window_chunks = 64};

TEST_CASE("below the root, a lane with a small reserve borrows up to its parent's credit") {
  FakePorts ports(1);
  Pool pool(8);
  Window window(kPlan, {.parent = Route{}, .children = {Branch{}}}, pool.open_account("tenant", 1),
                ports);
  window.add_demand({.count = 1 << 20}, 128);
  REQUIRE(window.account().reserved_chunks() == 1);
  window.grant(ChunkNumber(3));
  CHECK(window.credit() == ChunkNumber(3));
}

TEST_CASE("a node refuses other trees under an epoch that a restarted controller uses again") {
  using State = control::Installed::State;
  FakePorts ports(1);
  const Fabric fabric = star_fabric(1);
  Pool pool(64);
  Cores cores(ports);
  JobTable table(fabric, pool, cores, false);
  control::Install install{kPlan, "tenant", 1, 0, {.children = {Branch{}}}, 7};
  CHECK(table.apply_control({Token{1}, install}).state == State::kReady);
  CHECK(table.apply_control({Token{1}, install}).state == State::kReady);
  install.layout_hash = 8;
  CHECK(table.apply_control({Token{1}, install}).state == State::kEpochTaken);
}

TEST_CASE("a lane whose child confirms nothing, while another wants the slots, is hoarding") {
  Pool pool(64);
  FakePorts ports(1);
  const Plan plan{.ranks = 1, .payload_bytes = 1024, .lanes = 1, .window_chunks = 64};
  Lane lane(plan, 0, {.children = {{.route = {.remote = {.ip = Ipv4{1}}}}}},
            pool.open_account("a", 1), ports);
  const Signature signature{.count = 1 << 20};
  lane.add_demand({signature, CollectiveNumber().wire()});
  lane.transmit({});
  RxPacket last;
  last.envelope.header = {.kind = Kind::kContribution,
                          .chunk = (lane.window().credit() + -1).wire(),
                          .watermark = ChunkNumber().wire(),
                          .signature = signature,
                          .contributors = 1};
  last.payload = copy_to_packet(ports.heap, FrameBytes(1024));
  lane.receive(0, last, {});
  Time now{};
  const auto hoards_after = [&](int seconds) {
    for (const Time end = now + std::chrono::seconds(seconds); now < end;
         now += std::chrono::milliseconds(50))
      lane.transmit(now);
    return lane.is_hoarding_for(std::chrono::seconds(5));
  };
  CHECK_FALSE(hoards_after(10));
  const auto other = pool.open_account("b", 1);
  other->set_demand(100);
  CHECK_FALSE(hoards_after(4));
  CHECK(hoards_after(2));
}

TEST_CASE("a loss that was forgiven in a slot that is taken back costs no budget") {
  Pool pool(1024);
  FakePorts ports(1);
  const Plan plan{.ranks = 2, .payload_bytes = 1024, .lanes = 1, .window_chunks = 16};
  const auto child_at = [](uint32_t ip) { return Branch{.route = {.remote = {.ip = Ipv4{ip}}}}; };
  Lane lane(plan, 0, {.children = {child_at(1), child_at(2)}}, pool.open_account("a", 1), ports);
  const Signature signature{.count = 4096, .type = DataType::kFloat32, .tolerance = 125'000'000};
  REQUIRE(plan.budget_on_lane(signature, 0) == 2);
  lane.add_demand({signature, CollectiveNumber().wire()});
  Time now{};
  lane.transmit(now);
  const auto is_forgiven = [&](int64_t index, uint8_t generation) {
    const ChunkNumber chunk(index);
    RxPacket lost;
    lost.envelope.header = {.kind = Kind::kLost,
                            .chunk = chunk.wire(),
                            .watermark = ChunkNumber().wire(),
                            .collective = CollectiveNumber().wire(),
                            .signature = signature,
                            .generation = generation};
    lane.receive(1, lost, now);
    return lane.window().slot(chunk).has_forgiven(1);
  };
  CHECK(is_forgiven(0, 0));  // within the reserve, which stays
  CHECK(is_forgiven(10, 0));

  const auto other = pool.open_account("b", 1);
  other->set_demand(100);
  for (int stall = 0; stall < 2; ++stall) lane.transmit(now += std::chrono::seconds(1));
  REQUIRE(ports.tally.takebacks == 1);
  REQUIRE(lane.window().credit() > ChunkNumber(2));
  CHECK(is_forgiven(1, 1));
  CHECK_FALSE(is_forgiven(2, 1));
}

TEST_CASE("a refund in a later collective does not renew the budget of the one it displaced") {
  constexpr uint32_t kEarlier = 7;
  constexpr uint32_t kLater = kEarlier + kMaxOpenCollectives;
  LossAccount losses;
  losses.spend(kEarlier);
  losses.spend(kLater);
  losses.refund(kLater);
  CHECK(losses.spent_in(kLater) == 0);
  CHECK(losses.spent_in(kEarlier) == UINT64_MAX);
}

}  // namespace
}  // namespace weir
