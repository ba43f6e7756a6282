// How many of one child's chunks a lane has forgiven in each open collective. The root alone keeps
// the bound: a sender's own count only decides what it tries.
#pragma once

#include <vector>

#include "common/wire/plan.h"

namespace weir {

// Collectives are in their wire form.
class LossAccount {
 public:
  // A child that names a later collective too soon forfeits the earlier one's budget.
  uint64_t spent_in(uint32_t collective) const {
    if (entries_.empty()) return 0;
    const Entry& entry = entries_[collective % kMaxOpenCollectives];
    if (entry.collective == collective || !entry.is_used) return entry.spent;
    return entry.collective - collective < kFurthestClaim ? UINT64_MAX : 0;
  }

  void spend(uint32_t collective) {
    const uint64_t spent = spent_in(collective);
    entries_.resize(kMaxOpenCollectives);
    entries_[collective % kMaxOpenCollectives] = {collective, true, spent + 1};
  }

  // For a forgiven chunk that came after all, or whose slot was taken back.
  void refund(uint32_t collective) {
    Entry& entry = entries_[collective % kMaxOpenCollectives];
    if (entry.collective == collective && entry.spent > 0) --entry.spent;
  }

 private:
  static constexpr uint32_t kFurthestClaim = 1U << 31;

  struct Entry {
    uint32_t collective = 0;
    bool is_used = false;  // even if all was refunded, since it took an earlier one's place
    uint64_t spent = 0;
  };

  std::vector<Entry> entries_;  // empty until a loss is forgiven
};

}  // namespace weir
