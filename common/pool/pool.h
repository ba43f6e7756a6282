// A node's slots, shared by all its jobs. The node's core owns it.
//
// Reserves in hand plus borrowed slots never exceed the capacity. Above the reserves, slots follow
// demand: weighted max-min fair between tenants, and equally between a tenant's lanes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/aggregate/slot_account.h"
#include "common/pool/fair_share.h"

namespace weir {

class Pool {
 public:
  explicit Pool(uint32_t capacity_slots) : Pool(capacity_slots, capacity_slots) {}
  Pool(uint32_t capacity_slots, uint32_t most_reserved)
      : capacity_(capacity_slots), most_reserved_(std::min(most_reserved, capacity_slots)) {}

  // Null if the pool cannot promise even the least reserve. The pool must outlive the account.
  std::unique_ptr<SlotAccount> open_account(const std::string& tenant, uint32_t weight);

  bool has_room() const { return reserve_for_newcomer() > 0; }
  uint32_t capacity() const { return capacity_; }
  uint32_t committed() const { return reserves_in_hand_ + borrowed_; }

 private:
  class Account;

  struct Tenant {
    uint32_t weight = 1;
    std::vector<Account*> accounts;
    std::vector<Claim> claims;  // one per account
  };

  uint32_t reserve_for_newcomer() const;
  uint32_t lendable() const;
  void rebalance();

  uint32_t capacity_;
  uint32_t most_reserved_;
  uint32_t reserves_promised_ = 0;
  uint32_t reserves_in_hand_ = 0;
  uint32_t borrowed_ = 0;
  std::map<std::string, Tenant> tenants_;
  std::vector<Claim> claims_;  // one per tenant
  bool shares_are_stale_ = false;
};

}  // namespace weir
