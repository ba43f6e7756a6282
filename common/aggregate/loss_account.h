// How many of one child's chunks a lane has forgiven in each open collective. The root alone keeps
// the bound: a sender's own count only decides what it tries.
#pragma once

#include <vector>

#include "common/wire/plan.h"

namespace weir {

class LossAccount {
 public:
  // The collective is in its wire form.
  uint64_t& spent_in(uint32_t collective) {
    entries_.resize(kMaxOpenCollectives);
    Entry& entry = entries_[collective % kMaxOpenCollectives];
    if (entry.collective != collective) entry = {collective, 0};
    return entry.spent;
  }

 private:
  struct Entry {
    uint32_t collective = 0;
    uint64_t spent = 0;
  };

  std::vector<Entry> entries_;  // empty until a loss is forgiven
};

}  // namespace weir
