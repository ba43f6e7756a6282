// Builds the candidate layouts for a job from its base layout: flat, or with stages in agents.
//
// A stage is only a level of the lanes' trees. In each lane one host of a group, its *leader*, adds
// the group's chunks, and leadership rotates from lane to lane. So the group does a reduce-scatter
// on the way up and an all-gather on the way down, a chunk at a time.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/control/hierarchy.h"
#include "common/control/network_model.h"
#include "common/control/parent_map.h"

namespace weir::plan {

// The job's own setting, or else the fabric's.
Stages stages_of(const Fabric& fabric, const Demand& demand);

class StageBuilder {
 public:
  // The arguments must outlive it.
  StageBuilder(const NetworkModel& network, const Hierarchy& hierarchy, const Demand& demand,
               const Layout& base_layout);

  // The simplest comes first. A layout with more lanes than the base layout has no window yet.
  std::vector<Layout> flat_layouts() const;

  // If all roots are in agents with several cores: the same with a lane for each of those cores.
  std::optional<Layout> with_roots_on_all_cores() const;

  // Candidates by depth: with agents combining more and more levels. Empty if the job can have no
  // stage.
  std::vector<std::vector<Layout>> staged_layouts() const;

 private:
  // The host that sends a group's sum in one lane. It leads again after `period` lanes.
  struct Leader {
    NodeId host{};
    uint32_t period = 1;
  };
  using Leaders = std::vector<Leader>;

  // After how many lanes every host has led equally often: at all levels, and at the lowest.
  struct Rotation {
    uint64_t period = 1;
    uint32_t innermost_period = 1;
    size_t groups = 0;  // how many groups get a leader
  };

  std::vector<Layout> staged_layouts(unsigned levels) const;
  Rotation rotation_for(unsigned levels) const;
  ParentMap parents_of_lane(size_t lane, unsigned levels, Rotation& rotation) const;
  Leaders combine(const Leaders& members, unsigned level, NodeId above, size_t lane, ParentMap& map,
                  Rotation& rotation) const;
  std::optional<Leader> elect_leader(const Leaders& members, size_t lane, Rotation& rotation) const;
  Layout build(size_t lanes, unsigned levels) const;
  bool is_sharded() const;
  bool may_use_agents_between_hosts() const;

  const NetworkModel& network_;
  const Hierarchy& hierarchy_;
  const Demand& demand_;
  const Layout& base_layout_;

  std::vector<ParentMap> lane_parents_;  // one for each lane of the base layout
  std::set<NodeId> eligible_hosts_;      // their agents may run stages
  size_t most_links_ = 1;                // the most that any of the job's hosts has
};

// Appends to `staged` as many lanes of `flat` as a collective of up to `chunks` needs.
Layout with_flat_lanes(Layout staged, const Layout& flat, const Demand& demand, uint64_t chunks);

}  // namespace weir::plan
