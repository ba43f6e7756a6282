#include "common/aggregator/batched_account.h"

#include <algorithm>

#include "common/base/check.h"

namespace weir {
namespace {

constexpr uint32_t kBatchSlots = 16;

}  // namespace

BatchedAccount::BatchedAccount(std::unique_ptr<SlotAccount> account, Workers& workers,
                               PoolVersions& versions)
    : account_(std::move(account)), workers_(workers), versions_(versions) {
  PoolVersions::bump(versions_.shares);
}

BatchedAccount::~BatchedAccount() {
  const PoolLock lock(&workers_);
  account_.reset();
  PoolVersions::bump(versions_.shares);
  PoolVersions::bump(versions_.returns);
}

uint32_t BatchedAccount::reserved_chunks() {
  if (reserved_chunks_ > 0) return reserved_chunks_;
  const PoolLock lock(&workers_);
  return reserved_chunks_ = account_->reserved_chunks();
}

void BatchedAccount::set_demand(uint32_t slots) {
  if (std::exchange(demand_, slots) == slots) {
    if (held_ > 0) share();
    return;
  }
  const PoolLock lock(&workers_);
  account_->set_demand(slots);
  PoolVersions::bump(versions_.shares);
  refresh_share();
}

uint32_t BatchedAccount::share() {
  if (versions_.shares.get() == shares_seen_) return share_;
  const PoolLock lock(&workers_);
  refresh_share();
  return share_;
}

void BatchedAccount::refresh_share() {
  shares_seen_ = versions_.shares.get();
  share_ = account_->share();
  refused_at_.reset();
  keep_at_most(share_);
}

void BatchedAccount::keep_at_most(uint32_t slots) {
  const uint32_t kept = std::max(used_, slots);
  if (held_ <= kept) return;
  account_->give_back(held_ - kept);
  held_ = kept;
  PoolVersions::bump(versions_.returns);
}

bool BatchedAccount::has_waiters() const {
  const PoolLock lock(&workers_);
  return account_->has_waiters();
}

bool BatchedAccount::borrow(uint32_t slots) {
  const uint32_t wanted = used_ + slots;
  if (wanted > share() || (wanted > held_ && !fetch(wanted - held_))) return false;
  used_ = wanted;
  return true;
}

bool BatchedAccount::fetch(uint32_t slots) {
  if (refused_at_ && slots >= refused_slots_ && refused_at_ == versions_.returns.get())
    return false;
  const PoolLock lock(&workers_);
  for (const uint32_t batch : {std::clamp(kBatchSlots, slots, share_ - held_), slots}) {
    if (!account_->borrow(batch)) continue;
    held_ += batch;
    refused_at_.reset();
    return true;
  }
  refused_at_ = versions_.returns.get();
  refused_slots_ = slots;
  return false;
}

void BatchedAccount::give_back(uint32_t slots) {
  check(slots <= used_, "only borrowed slots come back");
  used_ -= slots;
  if (held_ <= std::max(used_, share_)) return;
  const PoolLock lock(&workers_);
  keep_at_most(share_);
}

// An idle lane has no timer, and might never learn that its share has shrunk, so it caches nothing.
void BatchedAccount::rest() {
  if (used_ > 0 || held_ == 0) return;
  const PoolLock lock(&workers_);
  keep_at_most(0);
}

}  // namespace weir
