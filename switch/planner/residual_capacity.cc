#include "switch/planner/residual_capacity.h"

#include <algorithm>

namespace weir::plan {
namespace {

constexpr double kPromisingGain = 1.02;

// A convex cost of utilisation: the fullest resource dominates, and the others break ties.
double congestion(double utilisation) {
  const double square = utilisation * utilisation;
  return square * square;
}

// Up to `most` evenly spaced layouts, from the last back to the first.
std::vector<Layout> sample_backwards(std::vector<Layout> layouts, size_t most) {
  std::ranges::reverse(layouts);
  if (layouts.size() <= most) return layouts;
  std::vector<Layout> sample;
  sample.reserve(most);
  for (size_t index = 0; index < most; ++index) {
    sample.push_back(std::move(layouts[index * (layouts.size() - 1) / (most - 1)]));
  }
  return sample;
}

}  // namespace

// The job can have what the others leave, or its weighted share if that is more. The others hold
// slots for their whole windows, even where they cannot use them.
ResidualCapacity::ResidualCapacity(SearchState& state, size_t job, Beside beside)
    : state_(state), demand_(state.demand(job)), reserves_(state.reserves_without(job)) {
  const NetworkModel& network = state.network();
  const std::vector<double> capacity = capacities(network);
  std::vector<double> residual = capacity;
  std::vector<double> weights(capacity.size(), state.weight(job));
  for (size_t other = 0; other < state.size() && beside == Beside::kOthers; ++other) {
    if (other == job || !state.choice(other)) continue;
    const Choice& choice = *state.choice(other);
    for (const auto& [link, copies] : choice.footprint.loads) {
      residual[link] -= copies * state.share(other).bits_per_second;
      weights[link] += state.weight(other);
    }
    for (const Footprint::PoolUse& use : choice.footprint.pools) {
      const uint32_t pool = resource_of(network, use.node);
      residual[pool] -= network.chunk_bits() * use.lanes * choice.layout.window_chunks;
      weights[pool] += state.weight(other);
    }
    state.spend(4 * choice.footprint.loads.size() + 20);
  }
  for (size_t resource = 0; resource < capacity.size(); ++resource) {
    const double fair = capacity[resource] * state.weight(job) / weights[resource];
    scarcity_.push_back(1 / std::max({residual[resource], fair, 1.0}));
  }
}

double ResidualCapacity::added_congestion(const Costs& costs, std::span<const double> used) const {
  double added = 0;
  for (const auto& [resource, amount] : costs) {
    added += congestion(used[resource] + amount * scarcity_[resource]) - congestion(used[resource]);
  }
  state_.spend(3 * costs.size());
  return added;
}

std::vector<const CandidateTree*> ResidualCapacity::best_of(const CandidateTrees& candidates,
                                                            size_t most) const {
  const std::vector<double> unused(scarcity_.size());
  std::vector<std::pair<double, const CandidateTree*>> ranked;
  for (const CandidateTree& candidate : candidates) {
    if (!reserves_.has_room(demand_, candidate.tree, candidate.tree.lanes)) continue;
    ranked.emplace_back(added_congestion(candidate.costs, unused), &candidate);
  }
  std::ranges::sort(ranked);
  std::vector<const CandidateTree*> best;
  for (const auto& [added, candidate] : ranked) {
    if (best.size() < most) best.push_back(candidate);
  }
  return best;
}

std::vector<Layout> ResidualCapacity::packings(const CandidateTrees& candidates,
                                               unsigned most_lanes, size_t most) {
  Reserves reserves = reserves_;
  std::vector<double> used(scarcity_.size());
  std::vector<Layout> promising;
  Layout layout;
  double fullest = 0;
  double best_rate = 0;
  for (unsigned lanes = 1; lanes <= most_lanes; ++lanes) {
    std::optional<std::pair<double, const CandidateTree*>> next;
    for (const CandidateTree& candidate : candidates) {
      if (!reserves.has_room(demand_, candidate.tree, 1)) continue;
      const std::pair ranked(added_congestion(candidate.lane_costs, used), &candidate);
      if (!next || ranked < *next) next = ranked;
    }
    if (!next) break;
    const CandidateTree& candidate = *next->second;
    reserves.take(demand_, {{{candidate.tree.vertices, {}, 1}}});
    add_lanes(layout, candidate.tree, 1);
    for (const auto& [resource, amount] : candidate.lane_costs) {
      fullest = std::max(fullest, used[resource] += amount * scarcity_[resource]);
    }
    if (lanes / fullest < kPromisingGain * best_rate) continue;
    best_rate = lanes / fullest;
    if (lanes > 1) promising.push_back(layout);
  }
  return sample_backwards(std::move(promising), most);
}

}  // namespace weir::plan
