// A planner whose answers take simulated time, as those of a daemon's thread take real time.
#pragma once

#include "switch/planner/planner.h"
#include "tools/weir/sim/events.h"
#include "tools/weir/sim/node.h"

namespace weir::sim {

// A planner whose answers take simulated time, as those of a daemon's thread take real time.
class SlowPlanner final : public InstantPlanner {
 public:
  SlowPlanner(const Fabric& fabric, Duration delay, Events& events, Node& node)
      : InstantPlanner(fabric), delay_(delay), events_(events), node_(node) {}

  void start(PlanRequest request) override {
    InstantPlanner::start(std::move(request));
    ready_ = events_.now() + delay_;
    events_.at(ready_, [&node = node_] { node.run(); });
  }

  std::optional<Layouts> take_answer() override {
    return events_.now() < ready_ ? std::nullopt : InstantPlanner::take_answer();
  }

 private:
  Duration delay_;
  Events& events_;
  Node& node_;
  Time ready_{};
};

}  // namespace weir::sim
