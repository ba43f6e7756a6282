#include "common/aggregator/pool.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/check.h"

namespace weir {
namespace {

// This many of a tenant's `kept` slots are never lent: the smallest reserves of one job's lanes.
constexpr uint32_t kMaxUnlentForTenant = 32;

Ledger whole_pool(const PoolLimits& limits) {
  uint32_t for_tenants = 0;
  for (const auto& [tenant, slots] : limits.kept)
    for_tenants += std::min(slots, kMaxUnlentForTenant);
  return {.capacity = limits.slots,
          .most_reserved = std::min(limits.most_reserved, limits.slots),
          .never_lent = std::max(limits.never_lent(), for_tenants)};
}

}  // namespace

class Pool::Account final : public SlotAccount {
 public:
  Account(Pool& pool, std::map<std::string, Tenant>::iterator owner, uint32_t reserved_chunks)
      : pool_(pool),
        owner_(owner),
        ledgers_{&pool.all_, &owner->second.ledger},
        reserved_chunks_(reserved_chunks) {
    owner_->second.accounts.push_back(this);
    owner_->second.claims.emplace_back();
    pool_.claims_.resize(pool_.tenants_.size());
    for (Ledger* ledger : ledgers_) ledger->reserves_promised += reserve();
    pool_.shares_are_stale_ = true;
  }
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  ~Account() override {
    for (Ledger* ledger : ledgers_) {
      ledger->borrowed -= borrowed_;
      ledger->reserves_promised -= reserve();
      if (reserve_in_hand_) ledger->reserves_in_hand -= reserve();
    }
    std::erase(owner_->second.accounts, this);
    owner_->second.claims.pop_back();
    if (owner_->second.accounts.empty()) {
      pool_.tenants_.erase(owner_);
      pool_.claims_.pop_back();
    }
    pool_.shares_are_stale_ = true;
  }

  uint32_t reserved_chunks() override {
    if (!reserve_in_hand_ && can_take_reserve()) {
      for (Ledger* ledger : ledgers_) ledger->reserves_in_hand += reserve();
      reserve_in_hand_ = true;
    }
    awaits_reserve_ = !reserve_in_hand_;
    return reserve_in_hand_ ? reserved_chunks_ : 0;
  }

  void set_demand(uint32_t slots) override {
    if (std::exchange(demand_, slots) != slots) pool_.shares_are_stale_ = true;
  }

  uint32_t share() override {
    if (pool_.shares_are_stale_) pool_.rebalance();
    return share_;
  }

  bool has_waiters() const override {
    return std::ranges::any_of(pool_.tenants_, [&](const auto& tenant) {
      return std::ranges::any_of(tenant.second.accounts, [&](const Account* other) {
        return other != this && (other->awaits_reserve_ || other->demand_ > other->borrowed_);
      });
    });
  }

  bool borrow(uint32_t slots) override {
    const auto has_them = [&](const Ledger* ledger) { return ledger->can_lend(slots); };
    if (borrowed_ + slots > share() || !std::ranges::all_of(ledgers_, has_them)) return false;
    borrowed_ += slots;
    for (Ledger* ledger : ledgers_) {
      ledger->borrowed += slots;
      check(ledger->committed() <= ledger->capacity, "credit stays within the pool and the quota");
    }
    return true;
  }

  void give_back(uint32_t slots) override {
    check(slots <= borrowed_, "only borrowed slots come back");
    borrowed_ -= slots;
    for (Ledger* ledger : ledgers_) ledger->borrowed -= slots;
  }

  uint32_t demand() const { return demand_; }
  void set_share(uint64_t slots) { share_ = static_cast<uint32_t>(slots); }

 private:
  uint32_t reserve() const { return reserved_chunks_ * kSlotsPerReservedChunk; }

  bool can_take_reserve() const {
    const uint32_t for_others =
        pool_.owed_to_others(owner_->first, &Ledger::reserves_in_hand, kMaxUnlentForTenant);
    return owner_->second.ledger.can_hand_over(reserve()) &&
           pool_.all_.can_hand_over(reserve() + for_others);
  }

  Pool& pool_;
  std::map<std::string, Tenant>::iterator owner_;
  std::array<Ledger*, 2> ledgers_;
  uint32_t reserved_chunks_;
  bool reserve_in_hand_ = false;
  bool awaits_reserve_ = false;
  uint32_t demand_ = 0;
  uint32_t share_ = 0;
  uint32_t borrowed_ = 0;
};

Pool::Pool(PoolLimits limits, Workers* workers)
    : workers_(workers != nullptr && workers->size() > 1 ? workers : nullptr),
      limits_(std::move(limits)),
      all_(whole_pool(limits_)) {}

std::unique_ptr<SlotAccount> Pool::open_account(const std::string& tenant, uint32_t weight) {
  const PoolLock lock(workers_);
  uint32_t chunks = reserve_for_newcomer(tenant);
  if (chunks == 0) return nullptr;
  // Borrowers may stall forever, and the unlent slots must then cover all of a new job's lanes.
  if (!limits_.kept.empty() &&
      !all_.can_hand_over(all_.never_lent + chunks * kSlotsPerReservedChunk))
    chunks = 1;
  const auto owner = tenants_.try_emplace(tenant, Tenant{new_ledger(tenant)}).first;
  owner->second.weight = weight;
  auto account = std::make_unique<Account>(*this, owner, chunks);
  if (!is_shared()) return account;
  return std::make_unique<BatchedAccount>(std::move(account), *workers_, versions_);
}

std::vector<Pool::TenantUsage> Pool::usages() const {
  const PoolLock lock(workers_);
  std::vector<TenantUsage> usages;
  usages.reserve(tenants_.size());
  for (const auto& [name, tenant] : tenants_) {
    usages.push_back({name, tenant.weight, tenant.accounts.size(), tenant.ledger.committed(),
                      tenant.ledger.capacity});
  }
  return usages;
}

Ledger Pool::new_ledger(const std::string& tenant) const {
  const uint32_t slots = limits_.most_slots(tenant);
  return {.capacity = slots, .most_reserved = slots, .never_lent = never_lent_of(slots)};
}

// The `kept` slots of other tenants, up to `most_each` each, less what they have already `taken`.
uint32_t Pool::owed_to_others(const std::string& tenant, uint32_t Ledger::* taken,
                              uint32_t most_each) const {
  uint32_t owed = 0;
  for (const auto& [other, kept] : limits_.kept) {
    if (other == tenant) continue;
    const uint32_t due = std::min(kept, most_each);
    const auto present = tenants_.find(other);
    owed += due - (present == tenants_.end() ? 0 : std::min(due, present->second.ledger.*taken));
  }
  return owed;
}

uint32_t Pool::reserve_for_newcomer(const std::string& tenant, unsigned lanes_before) const {
  const auto present = tenants_.find(tenant);
  const bool is_new = present == tenants_.end();
  if (is_new && tenants_.size() == limits_.partitions) return 0;
  Ledger own = is_new ? new_ledger(tenant) : present->second.ledger;
  Ledger all = all_;
  all.most_reserved -= owed_to_others(tenant, &Ledger::reserves_promised);
  const auto next_reserve = [&] {
    return std::min(all.reserve_for_newcomer(), own.reserve_for_newcomer());
  };
  for (; lanes_before > 0; --lanes_before) {
    const uint32_t slots = next_reserve() * kSlotsPerReservedChunk;
    own.reserves_promised += slots;
    all.reserves_promised += slots;
  }
  return next_reserve();
}

// A tenant's reserves count against its share, so more jobs do not buy it more.
void Pool::rebalance() {
  shares_are_stale_ = false;
  uint64_t supply = gather_claims();
  for (uint64_t withdrawn = 1; withdrawn > 0; supply -= withdrawn) {
    share_fairly(supply, claims_);
    withdrawn = withdraw_claims_met_by_reserves();
  }
  auto claim = claims_.begin();
  for (auto& [name, tenant] : tenants_) {
    const uint64_t share = (claim++)->share;
    share_fairly(share - std::min<uint64_t>(share, tenant.ledger.reserves_promised), tenant.claims);
    for (size_t i = 0; i < tenant.accounts.size(); ++i) {
      tenant.accounts[i]->set_share(tenant.claims[i].share);
    }
  }
}

// Returns the slots that the claims compete for, which include the claimants' reserves.
uint64_t Pool::gather_claims() {
  uint64_t supply = all_.lendable();
  auto claim = claims_.begin();
  for (auto& [name, tenant] : tenants_) {
    uint64_t demand = 0;
    for (size_t i = 0; i < tenant.accounts.size(); ++i) {
      tenant.claims[i].demand = tenant.accounts[i]->demand();
      demand += tenant.claims[i].demand;
    }
    demand = std::min<uint64_t>(demand, tenant.ledger.lendable());
    const uint64_t reserves = demand > 0 ? tenant.ledger.reserves_promised : 0;
    supply += reserves;
    *claim++ = {.demand = demand + reserves, .weight = tenant.weight};
  }
  return supply;
}

// A reserve that exceeds its tenant's share cannot be reclaimed, so the other tenants divide only
// what is left. Removes such tenants' claims, and returns the sum of their reserves.
uint64_t Pool::withdraw_claims_met_by_reserves() {
  uint64_t reserves = 0;
  auto claim = claims_.begin();
  for (const auto& [name, tenant] : tenants_) {
    if (claim->demand > 0 && claim->share < tenant.ledger.reserves_promised) {
      reserves += tenant.ledger.reserves_promised;
      *claim = {};
    }
    ++claim;
  }
  return reserves;
}

}  // namespace weir
