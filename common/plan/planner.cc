#include "common/plan/planner.h"

#include <numeric>

#include "common/plan/forecast.h"
#include "common/plan/search.h"

namespace weir {
namespace {

Layouts lay_out_in_order(const plan::Network& network, std::span<const Demand> demands,
                         const GiveUp& give_up) {
  const Fabric& fabric = network.fabric();
  const bool has_choice = fabric.policy != Policy::kSingle && fabric.switches.size() > 1;
  return has_choice ? plan::search_layouts(network, demands, give_up)
                    : plan::lay_out_on_first_switch(network, demands);
}

template <class Key>
Layouts lay_out_by(Key key, const plan::Network& network, std::span<const Demand> demands,
                   const GiveUp& give_up) {
  std::vector<size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t job) { return std::pair(key(demands[job]), job); });
  std::vector<Demand> sorted;
  sorted.reserve(demands.size());
  for (const size_t job : order) sorted.push_back(demands[job]);

  Layouts found = lay_out_in_order(network, sorted, give_up);
  Layouts layouts(demands.size());
  for (size_t place = 0; place < order.size(); ++place)
    layouts[order[place]] = std::move(found[place]);
  return layouts;
}

// By name, so that a fabric gives its jobs the plans that `weir plan` shows, whichever joins first.
// If a running job that needs a switch is then left without, the others give way to it.
Layouts lay_out(const plan::Network& network, std::span<const Demand> demands,
                const GiveUp& give_up = {}) {
  Layouts layouts =
      lay_out_by([](const Demand& demand) { return std::tie(demand.name, demand.tenant); }, network,
                 demands, give_up);
  const auto is_served = [&](const Demand& demand, const std::optional<Layout>& layout) {
    return layout || !demand.is_stranded || demand.aggregators != Aggregators::kSwitch ||
           !plan::hosts_can_meet(network.topology(), demand);
  };
  if (std::ranges::equal(demands, layouts, is_served)) return layouts;

  std::vector<Demand> loose(demands.begin(), demands.end());
  for (Demand& demand : loose) {
    if (!demand.is_pinned && demand.aggregators == Aggregators::kAuto) demand.current.reset();
  }
  return lay_out_by([](const Demand& demand) { return demand.aggregators != Aggregators::kSwitch; },
                    network, loose, give_up);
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
  return plan::forecast(network, demands, lay_out(network, demands));
}

Layouts lay_out_jobs(const Fabric& fabric, const Topology& topology,
                     std::span<const Demand> demands, std::optional<NodeId> controller,
                     const GiveUp& give_up) {
  if (!controller) controller = usual_controller(topology, demands);
  return lay_out(plan::Network(fabric, topology, *controller), demands, give_up);
}

}  // namespace weir
