#include "common/plan/planner.h"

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

// By name, so that a fabric gives its jobs the plans that `weir plan` shows, whichever joins first.
Layouts lay_out(const plan::Network& network, std::span<const Demand> demands,
                const GiveUp& give_up = {}) {
  std::multimap<std::pair<std::string, std::string>, size_t> order;
  for (const Demand& demand : demands)
    order.emplace(std::pair(demand.name, demand.tenant), order.size());
  std::vector<Demand> sorted;
  sorted.reserve(demands.size());
  for (const auto& [name, job] : order) sorted.push_back(demands[job]);

  Layouts found = lay_out_in_order(network, sorted, give_up);
  Layouts layouts(demands.size());
  auto next = found.begin();
  for (const auto& [name, job] : order) layouts[job] = std::move(*next++);
  return layouts;
}

}  // namespace

std::vector<Placement> plan_jobs(const Fabric& fabric, const Topology& topology,
                                 std::span<const Demand> demands) {
  const plan::Network network(fabric, topology);
  return plan::forecast(network, demands, lay_out(network, demands));
}

Layouts lay_out_jobs(const Fabric& fabric, const Topology& topology,
                     std::span<const Demand> demands, const GiveUp& give_up) {
  return lay_out(plan::Network(fabric, topology), demands, give_up);
}

}  // namespace weir
