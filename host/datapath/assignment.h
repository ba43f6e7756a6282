// One rank's part in one plan.
#pragma once

#include "common/wire/control.h"

namespace weir {

struct Assignment {
  Plan plan;
  Epoch origin;  // the job's first epoch, which its messages keep under every plan
  Roster roster;
  std::vector<control::Entry> entries;
  Rank rank = 0;
  TenantId tenant = kNoTenant;

  bool is_root() const { return roster[rank].is_root; }
  bool shares_host_with(const RankAddress& other) const {
    return other.address.ip == roster[rank].address.ip;
  }
  // False if a lower rank sends for it.
  bool is_leaf() const {
    return !plan.features.has(Features::kHostStages) ||
           std::ranges::none_of(std::span(roster).first(rank),
                                [&](const RankAddress& other) { return shares_host_with(other); });
  }

  size_t lanes_in_trees() const {
    size_t lanes = 0;
    for (const control::Entry& entry : entries) lanes += entry.lanes;
    return lanes;
  }
};

}  // namespace weir
