// What the controller asks of the switch that aggregates. A job is known by its epoch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/aggregate/aggregator.h"

namespace weir {

class DataPlane {
 public:
  virtual ~DataPlane() = default;

  // Reserves slots, and returns each rank's queue pair. Empty if the pool has no room.
  virtual std::vector<QueuePair> install(const Plan& plan, const std::string& tenant,
                                         std::vector<Route> children) = 0;

  // Lets data flow, once every rank has accepted the plan.
  virtual void start(Epoch epoch) = 0;
  virtual void retire(Epoch epoch, Rank rank) = 0;
  virtual void remove(Epoch epoch) = 0;

  // Null unless the job has started.
  virtual const Aggregator* find(Epoch epoch) const = 0;
};

}  // namespace weir
