#include "common/plan/planner.h"

#include "common/plan/forecast.h"
#include "common/plan/search.h"

namespace weir {
namespace {

plan::Layouts lay_out(const plan::Network& network, std::span<const Demand> demands) {
  const Fabric& fabric = network.fabric();
  const bool has_choice = fabric.policy != Policy::kSingle && fabric.switches.size() > 1;
  return (has_choice ? plan::search_layouts : plan::lay_out_on_first_switch)(network, demands);
}

}  // namespace

std::vector<Placement> plan_jobs(const Fabric& fabric, const Topology& topology,
                                 std::span<const Demand> demands) {
  const plan::Network network(fabric, topology);
  return plan::forecast(network, demands, lay_out(network, demands));
}

std::vector<std::optional<Layout>> lay_out_jobs(const Fabric& fabric, const Topology& topology,
                                                std::span<const Demand> demands) {
  return lay_out(plan::Network(fabric, topology), demands);
}

}  // namespace weir
