// Layouts that need no search (one switch, or agents only), and checks of a job's reachability.
#pragma once

#include <span>

#include "common/control/reserves.h"

namespace weir::plan {

// Sorted, without duplicates.
std::vector<NodeId> hosts_of(const Demand& demand);

// Whether all of the job's hosts can reach each other.
bool hosts_are_connected(const Topology& topology, const Demand& demand);

// Whether the job has a current layout whose edges all have paths.
bool can_keep_current(const Topology& topology, const Demand& demand);

constexpr bool may_use_switches(const Demand& demand) {
  return demand.aggregators == Aggregators::kAuto || demand.aggregators == Aggregators::kSwitch;
}

// Whether the ranks of each host, and those below each aggregator, are consecutive.
bool has_consecutive_subtrees(const Demand& demand, const Layout& layout);

// One flat tree, with the lanes and the window that the fabric file gives that switch.
Layout in_switch(const Fabric& fabric, NodeId node, size_t ranks);

// The ranks whose agents could each be the root of a lane, at most one for each host. `reserves`
// must exclude the job's own.
std::vector<Rank> possible_roots(const Demand& demand, const Reserves& reserves);

// The widest window of a lane on which `ranks` senders converge on one agent.
uint16_t agents_window(const Fabric& fabric, size_t ranks);

// Sharded or on one server, as the job asks. Empty if the job forbids agents, or none has room.
std::optional<Layout> in_agents(const NetworkModel& network, const Demand& demand,
                                const Reserves& reserves);

// The policy `single`. Every policy comes down to this in a fabric with fewer than two switches.
Layouts lay_out_on_first_switch(const NetworkModel& network, std::span<const Demand> demands);

}  // namespace weir::plan
