// The host view of a job: all the ranks that one host combines count as a single sender.
//
// The search places this smaller job, and its result is the job's *host layout*. Staging then turns
// that into a layout for the real ranks.
#pragma once

#include <vector>

#include "common/control/layout.h"
#include "common/control/network_model.h"

namespace weir::plan {

// The job's own setting, or else the fabric's.
Stages stages_of(const Fabric& fabric, const Demand& demand);

// Whether the rank's agent may take part in stages.
bool can_combine(const Fabric& fabric, const Demand& demand, Rank rank);

struct HostView {
  HostView(const Fabric& fabric, const Demand& job);

  size_t count() const { return first_ranks.size(); }

  // Converts between a host layout and the flat layout in which every rank sends for itself.
  Layout flat_layout_of(const Fabric& fabric, const Layout& host_layout) const;
  Layout host_layout_of(const Layout& flat) const;

  Demand demand;  // its ranks are the senders, and its `current` is the job's host layout
  std::vector<Rank> first_ranks;  // by sender
  std::vector<uint16_t> sender_of_rank;
};

}  // namespace weir::plan
