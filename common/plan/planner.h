// Plans all of a fabric's jobs together, by the fabric's policy. docs/planning.md has the model.
//
// It keeps no state, and the same arguments give the same plans. Any thread may call it with a
// Topology of its own.
#pragma once

#include <map>
#include <span>

#include "common/fabric/fabric.h"
#include "common/plan/layout.h"
#include "common/plan/stage.h"

namespace weir {

// What keeps a job from going faster.
struct Bottleneck {
  enum class Kind : uint8_t { kNone, kLink, kPool, kQuota, kWindow };

  Kind kind = Kind::kNone;
  NodeId node{};  // the owner of the pool or quota, or the link's sender
  NodeId peer{};  // the link's receiver

  bool operator==(const Bottleneck&) const = default;
};

struct Placement {
  // None if the job's hosts cannot reach each other, or nothing has room for its reserve.
  std::optional<Layout> layout;
  double bits_per_second = 0;        // of tensor, in a long float32 all-reduce, with all jobs busy
  std::map<NodeId, uint32_t> slots;  // in each switch, at that rate
  Bottleneck bottleneck;

  // These two are empty for a job that keeps its layout.
  std::vector<Stage> stages;
  std::vector<Estimate> estimates;

  bool operator==(const Placement&) const = default;
};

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
