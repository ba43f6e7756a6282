// A per-lane cache of slots in front of a pool that several cores share, like a mempool's per-lcore
// cache. The lane's core owns it.
//
// Slots that the lane gives back stay cached while they are within its share. So a busy lane takes
// no lock, and reads only one shared counter, which seldom changes.
#pragma once

#include <memory>

#include "common/aggregator/slot_account.h"
#include "common/base/published.h"
#include "common/wire/workers.h"

namespace weir {

// Counters that tell accounts to read the pool again. They are incremented under the pool lock.
struct PoolVersions {
  alignas(kCacheLineBytes) Published<uint32_t> shares;
  alignas(kCacheLineBytes) Published<uint32_t> returns;

  static void bump(Published<uint32_t>& count) { count.set(count.get() + 1); }
};

class BatchedAccount final : public SlotAccount {
 public:
  // The caller holds the pool lock.
  BatchedAccount(std::unique_ptr<SlotAccount> account, Workers& workers, PoolVersions& versions);
  BatchedAccount(const BatchedAccount&) = delete;
  BatchedAccount& operator=(const BatchedAccount&) = delete;
  ~BatchedAccount() override;

  uint32_t reserved_chunks() override;
  void set_demand(uint32_t slots) override;
  uint32_t share() override;
  bool has_waiters() const override;
  bool borrow(uint32_t slots) override;
  void give_back(uint32_t slots) override;
  void rest() override;

 private:
  bool fetch(uint32_t slots);
  // The caller of these two holds the pool lock.
  void refresh_share();
  void keep_at_most(uint32_t slots);

  std::unique_ptr<SlotAccount> account_;
  Workers& workers_;
  PoolVersions& versions_;
  uint32_t reserved_chunks_ = 0;
  uint32_t demand_ = 0;
  uint32_t share_ = 0;
  uint32_t held_ = 0;  // borrowed from the pool
  uint32_t used_ = 0;  // the part of `held_` that the lane is using
  uint32_t shares_seen_ = 0;
  std::optional<uint32_t> refused_at_;  // the `returns` version at the last failed fetch
  uint32_t refused_slots_ = 0;
};

}  // namespace weir
