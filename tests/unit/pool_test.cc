#include "common/aggregator/pool.h"

#include <catch2/catch.hpp>

#include "common/base/random.h"

namespace weir {
namespace {

// What lanes can hold of a pool of 1,024 slots.
constexpr uint32_t kLendable = 1024 - 1024 / 32;

uint32_t borrow_all(SlotAccount& account) {
  uint32_t borrowed = 0;
  while (account.borrow(1)) ++borrowed;
  return borrowed;
}

std::unique_ptr<SlotAccount> hungry(Pool& pool, const std::string& tenant, uint32_t weight) {
  auto account = pool.open_account(tenant, weight);
  REQUIRE(account->reserved_chunks() > 0);
  account->set_demand(10'000);
  return account;
}

uint32_t holding(SlotAccount& account) {
  return account.share() + account.reserved_chunks() * kSlotsPerReservedChunk;
}

using Accounts = std::vector<std::unique_ptr<SlotAccount>>;

// As many of those lanes as the pool admits.
Accounts hungry_lanes(Pool& pool, const std::string& tenant, size_t lanes) {
  Accounts accounts;
  while (accounts.size() < lanes && pool.has_room(tenant)) {
    accounts.push_back(hungry(pool, tenant, 1));
  }
  return accounts;
}

uint32_t take_all(const Accounts& accounts) {
  uint32_t slots = 0;
  for (const auto& account : accounts) {
    slots += borrow_all(*account) + account->reserved_chunks() * kSlotsPerReservedChunk;
  }
  return slots;
}

}  // namespace

TEST_CASE("shares are weighted max-min fair") {
  std::vector<Claim> claims{{10, 1}, {1000, 2}, {1000, 1}, {0, 5}};
  share_fairly(100, claims);
  CHECK(claims[0].share == 10);
  CHECK(claims[1].share == 60);
  CHECK(claims[2].share == 30);
  CHECK(claims[3].share == 0);
}

TEST_CASE("tenants share a pool by weight, however many jobs they run") {
  Pool pool(1024);
  const auto heavy = hungry(pool, "heavy", 2);
  const auto light = hungry(pool, "light", 1);
  CHECK(holding(*heavy) == 661);
  CHECK(holding(*light) == 331);
  const auto second_light = hungry(pool, "light", 1);
  CHECK(holding(*heavy) == 661);
  CHECK(holding(*light) + holding(*second_light) == 331);
}

TEST_CASE("an idle job holds only its reserve, and a busy one leaves room for a newcomer") {
  Pool pool(256);
  const auto idle = pool.open_account("a", 1);
  CHECK(idle->reserved_chunks() == 4);
  CHECK_FALSE(idle->borrow(1));
  auto busy = hungry(pool, "b", 1);
  CHECK(borrow_all(*busy) == 256 - 8 - 2 * 8);
  CHECK(pool.open_account("c", 1)->reserved_chunks() == 4);
  busy.reset();
  CHECK(pool.committed() == 8);
}

TEST_CASE("a reserve that is lent out arrives when the slots come back") {
  Pool pool(16);
  const auto busy = hungry(pool, "a", 1);
  const uint32_t borrowed = borrow_all(*busy);
  const auto second = pool.open_account("a", 1);
  const auto third = pool.open_account("a", 1);
  CHECK(second->reserved_chunks() == 1);
  CHECK(third->reserved_chunks() == 0);
  busy->give_back(borrowed);
  borrow_all(*busy);
  CHECK(third->reserved_chunks() == 1);
  CHECK(pool.committed() <= pool.capacity());
}

TEST_CASE("a pool refuses a job that it cannot give a reserve") {
  Pool pool(3);
  const auto first = pool.open_account("a", 1);
  CHECK(first != nullptr);
  CHECK(pool.open_account("a", 1) == nullptr);
}

TEST_CASE("a pool's slots are all dealt out, even to more lanes than there are slots") {
  std::vector<Claim> claims(7, {100, 1});
  share_fairly(5, claims);
  CHECK(std::ranges::count(claims, 1, &Claim::share) == 5);
}

TEST_CASE("more lanes get a tenant neither more nor less of a pool") {
  Pool pool(1024);
  const Accounts few = hungry_lanes(pool, "few", 1);
  const Accounts many = hungry_lanes(pool, "many", GENERATE(1U, 7U, 100U));
  CHECK(take_all(many) == kLendable / 2);
  CHECK(take_all(few) == kLendable / 2);
}

TEST_CASE("where a tenant's reserves exceed its share of a pool, the others divide the rest") {
  Pool pool(1024);
  const auto heavy = hungry(pool, "heavy", 6);
  const auto light = hungry(pool, "light", 3);
  const Accounts many = hungry_lanes(pool, "many", 100);
  const uint32_t rest = kLendable - take_all(many);
  CHECK(many[0]->share() == 0);
  CHECK(holding(*heavy) == rest * 2 / 3);
  CHECK(holding(*heavy) + holding(*light) == rest);
}

TEST_CASE("a quota bounds a tenant's part of a pool, and others get what it cannot take") {
  Pool pool({.slots = 1024, .quotas = {{"capped", 128}}});
  const Accounts capped = hungry_lanes(pool, "capped", GENERATE(1U, 5U));
  const uint32_t held = take_all(capped);
  CHECK(held == 128 - 128 / 16);
  CHECK(take_all(hungry_lanes(pool, "free", 1)) == kLendable - held);
  CHECK(pool.open_account("capped", 1)->reserved_chunks() > 0);
}

TEST_CASE("a quota that reserves have filled is a full pool, for that tenant alone") {
  Pool pool({.slots = 1024, .quotas = {{"capped", 7}}});
  Accounts capped = hungry_lanes(pool, "capped", 100);
  CHECK(capped.size() == 3);
  CHECK(pool.open_account("capped", 1) == nullptr);
  CHECK(pool.has_room("free"));
  capped.pop_back();
  CHECK(pool.has_room("capped"));
}

TEST_CASE("a static pool gives each tenant one partition, whatever the others do") {
  Pool pool({.slots = 1024, .partitions = 2});
  Accounts first = hungry_lanes(pool, "first", 3);
  CHECK(take_all(first) == kLendable / 2);
  const auto second = hungry(pool, "second", 9);
  CHECK(holding(*second) == kLendable / 2);
  CHECK(pool.open_account("third", 1) == nullptr);
  first.clear();
  CHECK(holding(*second) == kLendable / 2);
  CHECK(pool.has_room("third"));
}

TEST_CASE("a fabric's quotas bound every pool, and its partitions those of switches") {
  Fabric fabric = star_fabric(1);
  fabric.tenants = {{"capped", 1, 1 << 20}, {"free"}, {"roomy", 1, 1 << 30}, {"fourth"}};
  CHECK(pool_limits(fabric, fabric.switches[0]).most_slots("roomy") == 1024);
  fabric.pools = Pools::kStatic;
  const PoolLimits in_switch = pool_limits(fabric, fabric.switches[0]);
  const PoolLimits in_host = pool_limits(fabric, fabric.hosts[0]);
  CHECK(std::pair(in_switch.most_slots("capped"), in_host.most_slots("capped")) ==
        std::pair(128U, 128U));
  CHECK(std::pair(in_switch.most_slots("free"), in_host.most_slots("free")) ==
        std::pair(256U, 512U));
}

TEST_CASE("no sequence of calls takes a tenant past its bound in a pool") {
  Random random(GENERATE(range(0U, 20U)));
  PoolLimits limits{.slots = 96, .quotas = {{"0", 5}, {"1", 40}}};
  if (random.below(2) == 0) limits.partitions = 3;
  Pool pool(limits);
  Accounts accounts(16);
  std::vector<uint32_t> borrowed(accounts.size());
  for (int step = 0; step < 500; ++step) {
    const size_t lane = random.below(accounts.size());
    auto& account = accounts[lane];
    if (!account || random.below(8) == 0) {
      account = pool.open_account(std::to_string(lane % 4), 1 + lane % 2);
      borrowed[lane] = 0;
    } else if (account->reserved_chunks() > 0) {
      account->give_back(borrowed[lane]);
      account->set_demand(static_cast<uint32_t>(random.below(100)));
      borrowed[lane] = borrow_all(*account);
    }
    uint32_t total = 0;
    for (const Pool::TenantUsage& tenant : pool.usages()) {
      REQUIRE(tenant.committed <= limits.most_slots(tenant.name));
      total += tenant.committed;
    }
    REQUIRE((total == pool.committed() && total <= limits.slots));
  }
  accounts.clear();
  CHECK(pool.committed() == 0);
}

TEST_CASE("what is kept for a tenant lets its job start, whatever another holds") {
  Pool pool(PoolLimits{.slots = 1024, .most_reserved = 512, .kept = {{"a", 128}, {"b", 128}}});
  const auto borrower = hungry(pool, "a", 1);
  REQUIRE(borrow_all(*borrower) == 1024 - 64 - 8);
  Accounts idle;
  while (pool.has_room("a")) idle.emplace_back(pool.open_account("a", 1))->reserved_chunks();
  Accounts lanes;
  while (lanes.size() < 16)
    CHECK(lanes.emplace_back(pool.open_account("b", 1))->reserved_chunks() == 1);
}

}  // namespace weir
