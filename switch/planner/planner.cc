#include "switch/planner/planner.h"

#include <numeric>

#include "common/control/basic.h"
#include "common/control/staging.h"
#include "switch/planner/forecast.h"
#include "switch/planner/search.h"

namespace weir {
namespace {

using Schedules = std::vector<plan::Schedule>;

struct Task {
  const plan::Network& network;
  GiveUp give_up;
  bool describes = false;
};

Schedules schedule_in_order(const Task& task, std::span<const Demand> demands) {
  const Fabric& fabric = task.network.fabric();
  std::vector<plan::Senders> senders;
  std::vector<Demand> host_demands;
  host_demands.reserve(demands.size());
  for (const Demand& demand : demands)
    host_demands.push_back(senders.emplace_back(fabric, demand).demand);

  const bool has_choice = fabric.policy != Policy::kSingle && fabric.switches.size() > 1;
  Layouts host_layouts = has_choice ? plan::search_layouts(task.network, host_demands, task.give_up)
                                    : plan::lay_out_on_first_switch(task.network, host_demands);
  return plan::stage_jobs(task.network, demands, senders, std::move(host_layouts),
                          {task.describes, task.give_up});
}

template <class Key>
Schedules schedule_by(Key key, const Task& task, std::span<const Demand> demands) {
  std::vector<size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t job) { return std::pair(key(demands[job]), job); });
  std::vector<Demand> sorted;
  sorted.reserve(demands.size());
  for (const size_t job : order) sorted.push_back(demands[job]);

  Schedules found = schedule_in_order(task, sorted);
  Schedules schedules(demands.size());
  for (size_t place = 0; place < order.size(); ++place)
    schedules[order[place]] = std::move(found[place]);
  return schedules;
}

// By name, so that a fabric gives its jobs the plans that `weir plan` shows, whichever joins first.
// If a running job that needs a switch is then left without, the others give way to it.
Schedules schedule(const Task& task, std::span<const Demand> demands) {
  Schedules schedules = schedule_by(
      [](const Demand& demand) { return std::tie(demand.name, demand.tenant); }, task, demands);
  const auto is_served = [&](const Demand& demand, const plan::Schedule& found) {
    return found.layout || !demand.is_stranded || demand.aggregators != Aggregators::kSwitch ||
           !plan::hosts_can_meet(task.network.topology(), demand);
  };
  if (std::ranges::equal(demands, schedules, is_served)) return schedules;

  std::vector<Demand> loose(demands.begin(), demands.end());
  for (Demand& demand : loose) {
    if (!demand.is_pinned && demand.aggregators == Aggregators::kAuto) demand.current.reset();
  }
  return schedule_by(
      [](const Demand& demand) { return demand.aggregators != Aggregators::kSwitch; }, task, loose);
}

Layouts take_layouts(Schedules& schedules) {
  Layouts layouts;
  for (plan::Schedule& each : schedules) layouts.push_back(std::move(each.layout));
  return layouts;
}

NodeId usual_controller(const Topology& topology, std::span<const Demand> demands) {
  for (size_t index = 0; !demands.empty() && index < topology.graph().switch_count(); ++index) {
    const auto node = static_cast<NodeId>(index);
    if (topology.is_reachable(demands[0].hosts.at(0), node)) return node;
  }
  return {};
}

}  // namespace

std::vector<Placement> plan_jobs(const Fabric& fabric, const Topology& topology,
                                 std::span<const Demand> demands) {
  const plan::Network network(fabric, topology, usual_controller(topology, demands));
  Schedules schedules = schedule({.network = network, .describes = true}, demands);
  std::vector<Placement> placements = plan::forecast(network, demands, take_layouts(schedules));
  for (size_t job = 0; job < demands.size(); ++job) {
    placements[job].stages = std::move(schedules[job].stages);
    placements[job].estimates = std::move(schedules[job].estimates);
  }
  return placements;
}

Layouts lay_out_jobs(const Fabric& fabric, const Topology& topology,
                     std::span<const Demand> demands, std::optional<NodeId> controller,
                     const GiveUp& give_up) {
  if (!controller) controller = usual_controller(topology, demands);
  const plan::Network network(fabric, topology, *controller);
  Schedules schedules = schedule({network, give_up}, demands);
  return take_layouts(schedules);
}

}  // namespace weir
