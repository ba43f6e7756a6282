// A job as the search sees it, with one sender for all the ranks that a host combines.
#pragma once

#include <vector>

#include "common/control/layout.h"
#include "common/control/network.h"

namespace weir::plan {

// The job's own setting, or else the fabric's.
Stages stages_of(const Fabric& fabric, const Demand& demand);

// Whether the rank's agent may take part in stages.
bool can_combine(const Fabric& fabric, const Demand& demand, Rank rank);

struct Senders {
  Senders(const Fabric& fabric, const Demand& job);

  size_t count() const { return first_ranks.size(); }

  // The outline with every rank sending for itself.
  Layout spread_to_ranks(const Fabric& fabric, const Layout& host_layout) const;

  Layout host_layout_of(const Layout& flat) const;

  Demand demand;  // whose ranks are the senders, and whose current layout is the job's outline
  std::vector<Rank> first_ranks;
  std::vector<uint16_t> sender_of_rank;
};

}  // namespace weir::plan
