#include "common/pool/pool.h"

#include <catch2/catch.hpp>

namespace weir {
namespace {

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
  CHECK(holding(*heavy) == 640);
  CHECK(holding(*light) == 320);
  const auto second_light = hungry(pool, "light", 1);
  CHECK(holding(*heavy) == 640);
  CHECK(holding(*light) + holding(*second_light) == 320);
}

TEST_CASE("an idle job holds only its reserve, and a busy one leaves room for a newcomer") {
  Pool pool(256);
  const auto idle = pool.open_account("a", 1);
  CHECK(idle->reserved_chunks() == 4);
  CHECK_FALSE(idle->borrow(1));
  auto busy = hungry(pool, "b", 1);
  CHECK(borrow_all(*busy) == 256 - 16 - 2 * 8);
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

}  // namespace weir
