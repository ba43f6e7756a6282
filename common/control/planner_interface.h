// The controller's asynchronous interface to the planner. A search can take seconds, so the switch
// daemon runs it on a thread of its own.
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

// Only the main core calls a Planner. When an answer is ready, the driver calls the engine's
// `transmit`, so that the controller collects it.
class Planner {
 public:
  virtual ~Planner() = default;

  // Cancels any earlier request, which is then never answered.
  virtual void start(PlanRequest request) = 0;
  virtual std::optional<Layouts> take_answer() = 0;
};

}  // namespace weir
