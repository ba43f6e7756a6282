#include "switch/planner/forecast.h"

#include <cmath>

#include "common/control/sharing.h"

namespace weir::plan {
namespace {

std::map<NodeId, uint32_t> slots_at(const Network& network, const Footprint& footprint,
                                    double bits_per_second) {
  const double lane_chunks_per_second = bits_per_second / network.chunk_bits() / footprint.lanes;
  std::map<NodeId, uint32_t> slots;
  for (const auto& [node, lanes, hold_seconds] : footprint.stakes) {
    if (!network.topology().is_switch(node)) continue;
    const double busy = std::floor(lane_chunks_per_second * hold_seconds * lanes + 1e-6);
    slots[node] = std::max(lanes, static_cast<uint32_t>(busy));
  }
  return slots;
}

}  // namespace

// Links know nothing of tenants, so all jobs have the same weight there.
std::vector<Placement> forecast(const Network& network, std::span<const Demand> demands,
                                Layouts layouts) {
  Tracer tracer(network);
  Sharing sharing(network);
  std::vector<std::optional<Footprint>> footprints(demands.size());
  std::vector<Contender> contenders(demands.size());
  for (size_t job = 0; job < demands.size(); ++job) {
    if (layouts[job]) footprints[job] = tracer.trace(demands[job], *layouts[job]);
    if (!footprints[job]) continue;
    contenders[job] = {&*footprints[job], layouts[job]->window_chunks,
                       sharing.tenant_of(demands[job].tenant)};
  }
  const std::vector<Share> shares = sharing.share(contenders);
  std::vector<Placement> placements(demands.size());
  for (size_t job = 0; job < demands.size(); ++job) {
    if (!footprints[job]) continue;
    const double rate = shares[job].bits_per_second;
    placements[job] = {std::move(layouts[job]), rate, slots_at(network, *footprints[job], rate),
                       shares[job].bottleneck};
  }
  return placements;
}

}  // namespace weir::plan
