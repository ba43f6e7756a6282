// How many of one child's lost chunks a lane has forgiven in each open collective. The aggregator
// alone enforces the tolerance: a sender's own count only tells it when to report a loss.
#pragma once

#include <vector>

#include "common/wire/plan.h"

namespace weir {

// Collective numbers are in wire form.
class LossAccount {
 public:
  // Returns UINT64_MAX, which leaves no budget, if a later collective has taken over the entry.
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

  // For a forgiven chunk that arrived after all, or whose slot was reclaimed.
  void refund(uint32_t collective) {
    Entry& entry = entries_[collective % kMaxOpenCollectives];
    if (entry.collective == collective && entry.spent > 0) --entry.spent;
  }

 private:
  static constexpr uint32_t kFurthestClaim = 1U << 31;

  struct Entry {
    uint32_t collective = 0;
    bool is_used = false;  // stays set after refunds, since it displaced an earlier entry
    uint64_t spent = 0;
  };

  std::vector<Entry> entries_;  // empty until a loss is forgiven
};

}  // namespace weir
