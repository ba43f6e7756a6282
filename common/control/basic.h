// The layouts that need no search, and which jobs can have any.
#pragma once

#include <span>

#include "common/control/reserves.h"

namespace weir::plan {

// In rising order, each once.
std::vector<NodeId> hosts_of(const Demand& demand);

bool hosts_can_meet(const Topology& topology, const Demand& demand);

// Whether the job has a current layout whose edges all have paths.
bool can_keep_current(const Topology& topology, const Demand& demand);

constexpr bool may_use_switches(const Demand& demand) {
  return demand.aggregators == Aggregators::kAuto || demand.aggregators == Aggregators::kSwitch;
}

// One flat tree, with the lanes and the window that the fabric file gives that switch.
Layout in_switch(const Fabric& fabric, NodeId node, size_t ranks);

// The ranks whose agents could each take a lane. `reserves` must not hold the job's own.
std::vector<Rank> possible_roots(const Demand& demand, const Reserves& reserves);

// The most that a lane may have in flight towards an agent.
uint16_t agents_window(const Fabric& fabric, size_t ranks);

// Sharded or on one server, as the job asks. Empty if it forbids agents, or none has room.
std::optional<Layout> in_agents(const Network& network, const Demand& demand,
                                const Reserves& reserves);

// The policy `single`, and all that there is to do with fewer than two switches.
Layouts lay_out_on_first_switch(const Network& network, std::span<const Demand> demands);

}  // namespace weir::plan
