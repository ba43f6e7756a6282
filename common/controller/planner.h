// Where a controller has its jobs laid out. That can take seconds, so a daemon gives it a thread.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "common/plan/planner.h"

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
