// A node's slots, shared by all its jobs and cores. The main core owns the pool, and worker cores
// reach it only through their lanes' accounts.
//
// Reserves in hand plus borrowed slots never exceed the capacity, or a tenant's quota or partition.
// Above the reserves, slots follow demand: weighted max-min fair between tenants, and equally
// between a tenant's lanes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/aggregator/batched_account.h"
#include "common/aggregator/fair_share.h"
#include "common/aggregator/ledger.h"
#include "common/aggregator/pool_limits.h"
#include "common/aggregator/slot_account.h"

namespace weir {

class Pool {
 public:
  struct TenantUsage {
    std::string name;
    uint32_t weight = 1;
    size_t lanes = 0;
    uint32_t committed = 0;
    uint32_t most_slots = 0;
  };

  explicit Pool(PoolLimits limits, Workers* workers = nullptr);
  explicit Pool(uint32_t capacity_slots) : Pool(PoolLimits{.slots = capacity_slots}) {}

  // Null if there is no room for even the smallest reserve. The pool must outlive the account.
  std::unique_ptr<SlotAccount> open_account(const std::string& tenant, uint32_t weight);

  bool has_room(const std::string& tenant, unsigned lanes = 1) const {
    const PoolLock lock(workers_);
    return reserve_for_newcomer(tenant, lanes - 1) > 0;
  }
  uint32_t capacity() const { return all_.capacity; }
  uint32_t committed() const {
    const PoolLock lock(workers_);
    return all_.committed();
  }
  bool is_shared() const { return workers_ != nullptr; }
  // A value that changes when slots are returned. Any core may read it.
  uint32_t stamp() const { return is_shared() ? versions_.returns.get() : all_.committed(); }
  // It needs no lock, since only the main core and its errands open and close accounts.
  uint32_t reserved() const { return all_.reserves_promised; }
  // Whether new lanes get only the smallest reserve.
  bool is_crowded() const { return reserved() > capacity() / 4; }

  // The usage of each tenant that has an account.
  std::vector<TenantUsage> usages() const;

 private:
  class Account;

  struct Tenant {
    Ledger ledger;
    uint32_t weight = 1;
    std::vector<Account*> accounts;
    std::vector<Claim> claims;  // one per account
  };

  Ledger new_ledger(const std::string& tenant) const;
  uint32_t owed_to_others(const std::string& tenant, uint32_t Ledger::* taken,
                          uint32_t most_each = UINT32_MAX) const;
  uint32_t reserve_for_newcomer(const std::string& tenant, unsigned lanes_before = 0) const;
  void rebalance();
  uint64_t gather_claims();
  uint64_t withdraw_claims_met_by_reserves();

  PoolVersions versions_;
  Workers* workers_;
  PoolLimits limits_;
  Ledger all_;
  std::map<std::string, Tenant> tenants_;
  std::vector<Claim> claims_;  // one per tenant
  bool shares_are_stale_ = false;
};

}  // namespace weir
