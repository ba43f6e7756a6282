#include "switch/planner/turns.h"

#include <algorithm>
#include <cmath>

#include "switch/planner/variants.h"

namespace weir::plan {
namespace {

// A step takes a few nanoseconds.
constexpr uint64_t kStepsPerLink = 16'000'000;
constexpr uint64_t kMostSteps = 500'000'000;
constexpr uint64_t kMostUrgentSteps = 30'000'000;

// Programs make groups by the hundred, and each is planned as it comes.
constexpr uint64_t kCrowdedStepsPerLink = kStepsPerLink / 32;

constexpr size_t kTreesTried = 4;
constexpr size_t kSwitchesTried = 16;
constexpr size_t kPackingsTried = 5;

// The tensor by whose latency `placed` chooses.
constexpr double kTensorBits = 8 << 20;

}  // namespace

Turns::Turns(SearchState& state, const GiveUp& give_up)
    : state_(state),
      give_up_(give_up),
      policy_(state.network().fabric().policy),
      candidates_(state.size()) {}

void Turns::open_budget() {
  const size_t links = state_.network().fabric().links.size();
  const uint64_t per_link = state_.size() > links ? kCrowdedStepsPerLink : kStepsPerLink;
  const bool is_urgent = std::ranges::any_of(state_.demands(), &Demand::is_stranded);
  last_step_ =
      state_.steps() + std::min(is_urgent ? kMostUrgentSteps : kMostSteps, per_link * links);
}

const CandidateTrees& Turns::candidates(size_t job) {
  std::optional<CandidateTrees>& candidates = candidates_[job];
  if (!candidates) candidates = candidates_for(state_, job);
  return *candidates;
}

std::vector<const Option*> Turns::best_options(size_t job, size_t most) {
  return Headroom(state_, job).best_of(candidates(job), most);
}

void Turns::place(size_t job) {
  if (may_use_switches(state_.demand(job))) {
    if (policy_ == Policy::kPlaced ? try_for_least_latency(job) : try_trees(job)) return;
  }
  auto layout = in_agents(state_.network(), state_.demand(job), state_.reserves_without(job));
  if (layout) state_.offer(job, std::move(*layout));
}

void Turns::spread(size_t job) {
  if (policy_ != Policy::kPooled) return;
  const Choice& choice = *state_.choice(job);
  if (choice.is_current && !has_budget()) return;
  const std::vector<NodeId> centres = equal_centres(state_, job);
  if (centres.size() <= choice.layout.trees.size()) return;
  state_.offer(job, spread_over(state_, job, centres));
}

void Turns::stripe(size_t job, unsigned most_lanes) {
  std::vector<Layout> layouts =
      Headroom(state_, job, Headroom::Beside::kNobody).packings(candidates(job), most_lanes, 2);
  if (!layouts.empty()) state_.put(job, state_.prepare(job, std::move(layouts[0])));
}

bool Turns::improve(size_t job) {
  if (policy_ == Policy::kPlaced) return try_for_least_latency(job);
  const ChoiceRef before = state_.choice(job);
  try_trees(job);
  if (policy_ == Policy::kPooled) {
    spread(job);
    try_layouts(job,
                Headroom(state_, job).packings(candidates(job), kMaxTreeLanes, kPackingsTried));
    try_layouts(job, with_agents(state_, job));
  }
  return state_.choice(job) != before;
}

bool Turns::refine(size_t job) {
  return policy_ != Policy::kPlaced && try_layouts(job, variants(state_, job, candidates(job)));
}

bool Turns::try_trees(size_t job) {
  bool has_moved = false;
  for (const Option* option : best_options(job, kTreesTried)) {
    has_moved |= state_.offer(job, Layout{{option->tree}});
  }
  return has_moved;
}

bool Turns::try_layouts(size_t job, std::vector<Layout> layouts) {
  bool has_moved = false;
  for (Layout& layout : layouts) {
    if (has_budget()) has_moved |= state_.offer(job, std::move(layout));
  }
  return has_moved;
}

double Turns::latency(size_t job) const {
  const double round_trip = state_.choice(job)->footprint.hold_seconds / 2;
  return round_trip + kTensorBits / state_.share(job).bits_per_second;
}

// Each job minds only itself. A placed one needs a clear gain, or jobs could chase each other.
bool Turns::try_for_least_latency(size_t job) {
  const ChoiceRef before = state_.choice(job);
  double to_beat = before ? latency(job) / kClearGain : INFINITY;
  for (const Option* option : best_options(job, kSwitchesTried)) {
    Position old = state_.position();
    if (state_.put(job, state_.prepare(job, {{option->tree}})) && latency(job) < to_beat) {
      to_beat = latency(job);
    } else {
      state_.restore(std::move(old));
    }
  }
  return state_.choice(job) != before;
}

}  // namespace weir::plan
