// Where a controller has its jobs laid out. That can take seconds, so a daemon gives it a thread.
#pragma once

#include <optional>
#include <vector>

#include "common/control/layout.h"

namespace weir {

struct PlanRequest {
  Topology topology;
  std::vector<Demand> demands;
  NodeId controller{};
};

// The packet thread makes all calls. The driver calls `transmit` when an answer is ready.
class Planner {
 public:
  virtual ~Planner() = default;

  // An earlier request is never answered after this.
  virtual void start(PlanRequest request) = 0;
  virtual std::optional<Layouts> take_answer() = 0;
};

}  // namespace weir
