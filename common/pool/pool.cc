#include "common/pool/pool.h"

#include <algorithm>
#include <utility>

#include "common/base/check.h"

namespace weir {

class Pool::Account final : public SlotAccount {
 public:
  Account(Pool& pool, std::string tenant, uint32_t reserved_chunks)
      : pool_(pool), tenant_(std::move(tenant)), reserved_chunks_(reserved_chunks) {
    Tenant& owner = pool_.tenants_[tenant_];
    owner.accounts.push_back(this);
    owner.claims.emplace_back();
    pool_.claims_.resize(pool_.tenants_.size());
    pool_.reserves_promised_ += reserve();
    pool_.shares_are_stale_ = true;
  }
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  ~Account() override {
    const auto owner = pool_.tenants_.find(tenant_);
    std::erase(owner->second.accounts, this);
    owner->second.claims.pop_back();
    if (owner->second.accounts.empty()) {
      pool_.tenants_.erase(owner);
      pool_.claims_.pop_back();
    }
    pool_.borrowed_ -= borrowed_;
    pool_.reserves_promised_ -= reserve();
    if (reserve_in_hand_) pool_.reserves_in_hand_ -= reserve();
    pool_.shares_are_stale_ = true;
  }

  uint32_t reserved_chunks() override {
    if (!reserve_in_hand_ && pool_.committed() + reserve() <= pool_.capacity_) {
      pool_.reserves_in_hand_ += reserve();
      reserve_in_hand_ = true;
    }
    return reserve_in_hand_ ? reserved_chunks_ : 0;
  }

  void set_demand(uint32_t slots) override {
    if (std::exchange(demand_, slots) != slots) pool_.shares_are_stale_ = true;
  }

  uint32_t share() override {
    if (pool_.shares_are_stale_) pool_.rebalance();
    return share_;
  }

  bool borrow(uint32_t slots) override {
    if (borrowed_ + slots > share() || pool_.borrowed_ + slots > pool_.lendable()) return false;
    borrowed_ += slots;
    pool_.borrowed_ += slots;
    check(pool_.committed() <= pool_.capacity_, "credit stays within the pool");
    return true;
  }

  void give_back(uint32_t slots) override {
    check(slots <= borrowed_, "only borrowed slots come back");
    borrowed_ -= slots;
    pool_.borrowed_ -= slots;
  }

  uint32_t reserve() const { return reserved_chunks_ * kSlotsPerReservedChunk; }
  uint32_t demand() const { return demand_; }
  void set_share(uint64_t slots) { share_ = static_cast<uint32_t>(slots); }

 private:
  Pool& pool_;
  std::string tenant_;
  uint32_t reserved_chunks_;
  bool reserve_in_hand_ = false;
  uint32_t demand_ = 0;
  uint32_t share_ = 0;
  uint32_t borrowed_ = 0;
};

std::unique_ptr<SlotAccount> Pool::open_account(const std::string& tenant, uint32_t weight) {
  const uint32_t chunks = reserve_for_newcomer();
  if (chunks == 0) return nullptr;
  auto account = std::make_unique<Account>(*this, tenant, chunks);
  tenants_[tenant].weight = weight;
  return account;
}

// Two chunks let small collectives follow each other at one round trip each. Reserves shrink as
// they fill the pool, so that they stay a small part of it for as long as they can.
uint32_t Pool::reserve_for_newcomer() const {
  const auto fits = [&](uint32_t chunks, uint32_t limit) {
    return reserves_promised_ + chunks * kSlotsPerReservedChunk <= limit;
  };
  if (fits(4, capacity_ / 8)) return 4;
  if (fits(2, capacity_ / 4)) return 2;
  return fits(1, most_reserved_) ? 1 : 0;
}

// A little is never lent, so that a new job can start even while the borrowers are stalled.
uint32_t Pool::lendable() const {
  const uint32_t kept = reserves_promised_ + std::max(kSlotsPerReservedChunk, capacity_ / 16);
  return capacity_ - std::min(capacity_, kept);
}

// A tenant's reserves count against its share, so more jobs do not buy it more.
void Pool::rebalance() {
  shares_are_stale_ = false;
  uint64_t supply = lendable();
  auto claim = claims_.begin();
  for (auto& [name, tenant] : tenants_) {
    uint64_t demand = 0;
    uint64_t reserves = 0;
    for (size_t i = 0; i < tenant.accounts.size(); ++i) {
      tenant.claims[i].demand = tenant.accounts[i]->demand();
      demand += tenant.accounts[i]->demand();
      reserves += tenant.accounts[i]->reserve();
    }
    if (demand > 0) supply += reserves;
    *claim++ = {.demand = demand > 0 ? demand + reserves : 0, .weight = tenant.weight};
  }
  share_fairly(supply, claims_);

  claim = claims_.begin();
  for (auto& [name, tenant] : tenants_) {
    uint64_t share = (claim++)->share;
    for (const Account* account : tenant.accounts)
      share -= std::min<uint64_t>(share, account->reserve());
    share_fairly(share, tenant.claims);
    for (size_t i = 0; i < tenant.accounts.size(); ++i) {
      tenant.accounts[i]->set_share(tenant.claims[i].share);
    }
  }
}

}  // namespace weir
