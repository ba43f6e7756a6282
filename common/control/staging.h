// Turns outlines into layouts: each job goes flat, or in stages, or in stages from some size on.
//
// A running job whose outline has not changed keeps its layout. Stages take only the reserves that
// all jobs' outlines leave.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/control/senders.h"
#include "common/control/stage.h"

namespace weir::plan {

struct Schedule {
  std::optional<Layout> layout;

  // Only on request, and for a layout that is new.
  std::vector<Stage> stages;
  std::vector<Estimate> estimates;
};

struct StagingOptions {
  bool describes = false;
  GiveUp give_up;

  // For a caller that knows a pool better than the other demands tell.
  std::function<bool(const Layout&)> has_room;
};

std::vector<Schedule> stage_jobs(const Network& network, std::span<const Demand> demands,
                                 std::span<const Senders> senders, Layouts host_layouts,
                                 const StagingOptions& options = {});

// Gives stages to a layout that was made without the planner, if they pay. `has_room` says which
// layouts the pools would take.
Layout stage_job(const Fabric& fabric, const Topology& topology, NodeId controller,
                 const Demand& demand, const Layout& flat,
                 const std::function<bool(const Layout&)>& has_room);

}  // namespace weir::plan
