// Turns base layouts into final layouts. Each job goes flat, staged, or staged from some size on.
//
// A running job whose base layout has not changed keeps its layout. Stages use only the reserves
// that are left once all jobs' base layouts have theirs.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/control/network_model.h"
#include "common/control/prediction.h"

namespace weir::plan {

// The job as the search sees it: with the layout that the search found last time.
Demand without_stages(Demand demand);

struct StagingResult {
  std::optional<Layout> layout;

  // Filled only with `StagingOptions::predicts`, and only for a new layout.
  std::vector<Stage> stages;
  std::vector<Estimate> estimates;
};

struct StagingOptions {
  bool predicts = false;
  CancelCheck give_up;

  // An extra check, for a caller that knows of reserves which the demands do not show.
  std::function<bool(const Layout&)> has_room;
};

std::vector<StagingResult> stage_jobs(const NetworkModel& network, std::span<const Demand> demands,
                                      Layouts base_layouts, const StagingOptions& options = {});

// Adds stages, if they pay, to a flat layout that was made without a search. `has_room` says which
// layouts the pools would admit.
Layout stage_job(const Fabric& fabric, const Topology& topology, NodeId controller,
                 const Demand& demand, const Layout& flat,
                 const std::function<bool(const Layout&)>& has_room);

}  // namespace weir::plan
