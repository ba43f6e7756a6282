// Plans all of a fabric's jobs together, by the fabric's policy. docs/planning.md has the model.
//
// It keeps no state, and the same arguments give the same plans. Any thread may call it with a
// Topology of its own.
#pragma once

#include <span>
#include <utility>

#include "common/control/planner_interface.h"
#include "common/control/prediction.h"
#include "common/fabric/fabric.h"

namespace weir {

// One placement for each demand. Where reserves run short, running jobs come first, and then the
// others by name.
std::vector<Placement> plan_jobs(const Fabric& fabric, const Topology& topology,
                                 std::span<const Demand> demands);

// The same layouts, without the cost of predicting their rates. Only switches that the controller
// can reach aggregate. The default controller is the first switch that the first host can reach.
Layouts lay_out_jobs(const Fabric& fabric, const Topology& topology,
                     std::span<const Demand> demands, std::optional<NodeId> controller = {},
                     const CancelCheck& give_up = {});

// Plans on the caller's thread.
class InstantPlanner : public Planner {
 public:
  explicit InstantPlanner(const Fabric& fabric) : fabric_(fabric) {}

  void start(PlanRequest request) override {
    answer_ = lay_out_jobs(fabric_, request.topology, request.demands, request.controller);
  }
  std::optional<Layouts> take_answer() override { return std::exchange(answer_, {}); }

 private:
  const Fabric& fabric_;
  std::optional<Layouts> answer_;
};

}  // namespace weir
