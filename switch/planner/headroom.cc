#include "switch/planner/headroom.h"

#include <algorithm>

#include "common/control/trees.h"

namespace weir::plan {
namespace {

constexpr double kPromisingGain = 1.02;

// Steep, so that the fullest resource matters most, while the others still break ties.
double crowding(double use) {
  const double square = use * use;
  return square * square;
}

// The first, the last, and some evenly between.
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

// A job can have what the others leave, or else its share by weight. They take slots for their
// whole windows, even those that they cannot use.
Headroom::Headroom(SearchState& state, size_t job, Beside beside)
    : state_(state), demand_(state.demand(job)), reserves_(state.reserves_without(job)) {
  const Network& network = state.network();
  const std::vector<double> whole = capacities(network);
  std::vector<double> left = whole;
  std::vector<double> weights(whole.size(), state.weight(job));
  for (size_t other = 0; other < state.size() && beside == Beside::kOthers; ++other) {
    if (other == job || !state.choice(other)) continue;
    const Choice& choice = *state.choice(other);
    for (const auto& [wire, copies] : choice.footprint.loads) {
      left[wire] -= copies * state.share(other).bits_per_second;
      weights[wire] += state.weight(other);
    }
    for (const Footprint::Stake& stake : choice.footprint.stakes) {
      const uint32_t pool = resource_of(network, stake.node);
      left[pool] -= network.chunk_bits() * stake.lanes * choice.layout.window_chunks;
      weights[pool] += state.weight(other);
    }
    state.spend(4 * choice.footprint.loads.size() + 20);
  }
  for (size_t resource = 0; resource < whole.size(); ++resource) {
    const double fair = whole[resource] * state.weight(job) / weights[resource];
    scarcity_.push_back(1 / std::max({left[resource], fair, 1.0}));
  }
}

double Headroom::crowding_by(const Costs& costs, std::span<const double> used) const {
  double added = 0;
  for (const auto& [resource, amount] : costs) {
    added += crowding(used[resource] + amount * scarcity_[resource]) - crowding(used[resource]);
  }
  state_.spend(3 * costs.size());
  return added;
}

std::vector<const Option*> Headroom::best_of(const CandidateTrees& candidates, size_t most) const {
  const std::vector<double> unused(scarcity_.size());
  std::vector<std::pair<double, const Option*>> ranked;
  for (const Option& option : candidates) {
    if (!reserves_.has_room(demand_, option.tree, option.tree.lanes)) continue;
    ranked.emplace_back(crowding_by(option.costs, unused), &option);
  }
  std::ranges::sort(ranked);
  std::vector<const Option*> best;
  for (const auto& [crowded, option] : ranked) {
    if (best.size() < most) best.push_back(option);
  }
  return best;
}

std::vector<Layout> Headroom::packings(const CandidateTrees& candidates, unsigned most_lanes,
                                       size_t most) {
  Reserves reserves = reserves_;
  std::vector<double> used(scarcity_.size());
  std::vector<Layout> promising;
  Layout layout;
  double fullest = 0;
  double best_rate = 0;
  for (unsigned lanes = 1; lanes <= most_lanes; ++lanes) {
    std::optional<std::pair<double, const Option*>> next;
    for (const Option& option : candidates) {
      if (!reserves.has_room(demand_, option.tree, 1)) continue;
      const std::pair candidate(crowding_by(option.lane_costs, used), &option);
      if (!next || candidate < *next) next = candidate;
    }
    if (!next) break;
    const Option& option = *next->second;
    reserves.take(demand_, {{{option.tree.vertices, {}, 1}}});
    add_lanes(layout, option.tree, 1);
    for (const auto& [resource, amount] : option.lane_costs) {
      fullest = std::max(fullest, used[resource] += amount * scarcity_[resource]);
    }
    if (lanes / fullest < kPromisingGain * best_rate) continue;
    best_rate = lanes / fullest;
    if (lanes > 1) promising.push_back(layout);
  }
  return sample_backwards(std::move(promising), most);
}

}  // namespace weir::plan
