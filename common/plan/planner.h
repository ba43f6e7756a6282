// Plans all of a fabric's jobs together, by the fabric's policy. docs/planning.md has the model.
//
// It keeps no state, and the same arguments give the same plans. Any thread may call it with a
// Topology of its own.
#pragma once

#include <span>

#include "common/fabric/fabric.h"
#include "common/plan/placement.h"

namespace weir {

// One placement for each demand. Where reserves run short, running jobs come first, and then the
// others by name.
std::vector<Placement> plan_jobs(const Fabric& fabric, const Topology& topology,
                                 std::span<const Demand> demands);

// The same layouts, without the time that it takes to predict their rates. Only switches that the
// controller can reach aggregate. By default that is the first switch that the first host can
// reach.
Layouts lay_out_jobs(const Fabric& fabric, const Topology& topology,
                     std::span<const Demand> demands, std::optional<NodeId> controller = {},
                     const GiveUp& give_up = {});

// Gives stages to a layout that was made without the planner, if they pay. `has_room` says which
// layouts the pools would take.
Layout stage_job(const Fabric& fabric, const Topology& topology, NodeId controller,
                 const Demand& demand, const Layout& flat,
                 const std::function<bool(const Layout&)>& has_room);

}  // namespace weir
