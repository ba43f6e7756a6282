// Decides when jobs get plans, and turns the planner's layouts into plans with epochs.
//
// A fabric with several switches has the planner lay out all its jobs together, whenever one comes
// or goes or a link changes. With one switch or none, that switch's pool says whether it has room,
// and otherwise the agents aggregate. The first few jobs there never move, so that their ranks need
// keep nothing for a replay. Any job that may move is parked while it is idle and slots are short.
#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/control/job.h"
#include "common/control/nodes.h"
#include "common/control/planner_interface.h"
#include "common/fabric/fabric.h"

namespace weir {

class Planning {
 public:
  // Only a fabric with several switches needs a planner.
  Planning(const Fabric& fabric, const Nodes& nodes, std::list<Job>& jobs, Planner* planner)
      : fabric_(fabric), jobs_(jobs), nodes_(nodes), planner_(planner) {}

  // Plans the jobs that need it, or asks the planner to.
  void review();

  // Once per heartbeat interval. Returns whether it parked any.
  bool park_idle_jobs();

  // Acts on the planner's answer, if that has come.
  void collect();

 private:
  // The request that the planner is working on. Each job in it has its `place_in_round`.
  struct Round {
    uint64_t topology_version = 0;
    std::vector<Demand> demands;
    bool is_urgent = false;    // a job in it is stranded
    bool is_repeat = false;    // it was restarted once, to take in new jobs
    bool is_outdated = false;  // jobs have changed since it began
  };

  bool is_planned_together(const Demand& demand) const;
  bool can_return_to_switch(const Job& job) const;
  bool must_give_up_round() const;
  void begin_round(bool is_repeat);
  void apply(Job& job, const Demand& demand, std::optional<Layout> layout);

  void plan_alone(Job& job);
  void fall_back_to_agents(Job& job);
  void plan_in_agents(Job& job, FallbackReason fallback);
  void stage_and_adopt(Job& job, const Layout& flat, FallbackReason fallback);
  void adopt(Job& job, Layout layout, FallbackReason fallback);
  bool can_stay_for_good(const Demand& demand, const Layout& layout) const;
  Epoch next_epoch(const Job& job);
  // A job on one host has such a plan for good, with that as its `fallback`.
  void park(Job& job, FallbackReason fallback = FallbackReason::kNone);
  void refuse(Job& job);

  FallbackReason why_not_in_switches(Aggregators wanted) const;
  std::string explain_no_slots() const;

  const Fabric& fabric_;
  std::list<Job>& jobs_;
  const Nodes& nodes_;
  Planner* planner_;
  std::optional<Round> round_;
  std::map<TenantId, uint32_t> highest_epochs_;
};

}  // namespace weir
