// Decides when jobs get plans, and turns the planner's layouts into plans with epochs.
//
// A fabric with several switches plans all its jobs together, whenever one comes or goes or a link
// changes. With one switch or none a job keeps its first plan, and its ranks need keep nothing for
// a replay: that switch's pool says whether it has room, and otherwise the agents aggregate.
#pragma once

#include <list>

#include "common/controller/job.h"
#include "common/fabric/fabric.h"

namespace weir {

class Planning {
 public:
  Planning(const Fabric& fabric, const Switches& switches) : fabric_(fabric), switches_(switches) {}

  void review(std::list<Job>& jobs);

 private:
  void plan_together(const std::vector<Job*>& jobs, std::span<const Demand> demands);
  void plan_alone(Job& job);
  void plan_in_agents(Job& job, Detour detour);
  void adopt(Job& job, Layout layout, Detour detour);
  void refuse(Job& job) const;
  Detour why_not_in_switches(Aggregators wanted) const;
  std::string explain_no_slots() const;
  bool is_planned_together(const Demand& demand) const;

  const Fabric& fabric_;
  const Switches& switches_;
  uint32_t highest_epoch_ = 0;
};

}  // namespace weir
