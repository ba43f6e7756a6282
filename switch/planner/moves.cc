#include "switch/planner/moves.h"

#include <algorithm>
#include <cmath>

#include "switch/planner/neighbourhood.h"

namespace weir::plan {
namespace {

// A step takes a few nanoseconds.
constexpr uint64_t kStepsPerLink = 16'000'000;
constexpr uint64_t kMaxSteps = 500'000'000;
constexpr uint64_t kMaxUrgentSteps = 30'000'000;

// Applications create communicators by the hundred, and each starts a search. So the budget is
// smaller once there are more jobs than links.
constexpr uint64_t kStepsPerLinkWithManyJobs = kStepsPerLink / 32;

constexpr size_t kTreesTried = 4;
constexpr size_t kSwitchesTried = 16;
constexpr size_t kPackingsTried = 5;

// `placed` minimises the latency of a tensor of this size.
constexpr double kTensorBits = 8 << 20;

}  // namespace

Moves::Moves(SearchState& state, const CancelCheck& give_up)
    : state_(state),
      give_up_(give_up),
      policy_(state.network().fabric().policy),
      candidates_(state.size()) {}

void Moves::start_budget() {
  const size_t links = state_.network().fabric().links.size();
  const uint64_t per_link = state_.size() > links ? kStepsPerLinkWithManyJobs : kStepsPerLink;
  const bool is_urgent = std::ranges::any_of(state_.demands(), &Demand::is_stranded);
  last_step_ = state_.steps() + std::min(is_urgent ? kMaxUrgentSteps : kMaxSteps, per_link * links);
}

const CandidateTrees& Moves::candidates(size_t job) {
  std::optional<CandidateTrees>& candidates = candidates_[job];
  if (!candidates) candidates = candidates_for(state_, job);
  return *candidates;
}

std::vector<const CandidateTree*> Moves::best_candidates(size_t job, size_t most) {
  return ResidualCapacity(state_, job).best_of(candidates(job), most);
}

void Moves::place(size_t job) {
  if (may_use_switches(state_.demand(job))) {
    if (policy_ == Policy::kPlaced ? try_for_least_latency(job) : try_trees(job)) return;
  }
  auto layout = in_agents(state_.network(), state_.demand(job), state_.reserves_without(job));
  if (layout) state_.offer(job, std::move(*layout));
}

void Moves::spread(size_t job) {
  if (policy_ != Policy::kPooled) return;
  const Choice& choice = *state_.choice(job);
  if (choice.is_current && !has_budget()) return;
  const std::vector<NodeId> roots = equal_cost_roots(state_, job);
  if (roots.size() <= choice.layout.trees.size()) return;
  state_.offer(job, spread_over(state_, job, roots));
}

void Moves::stripe(size_t job, unsigned most_lanes) {
  std::vector<Layout> layouts = ResidualCapacity(state_, job, ResidualCapacity::Beside::kNobody)
                                    .packings(candidates(job), most_lanes, 2);
  if (!layouts.empty()) state_.put(job, state_.prepare(job, std::move(layouts[0])));
}

bool Moves::try_large_moves(size_t job) {
  if (policy_ == Policy::kPlaced) return try_for_least_latency(job);
  const ChoiceRef before = state_.choice(job);
  try_trees(job);
  if (policy_ == Policy::kPooled) {
    spread(job);
    try_layouts(
        job,
        ResidualCapacity(state_, job).packings(candidates(job), kMaxTreeLanes, kPackingsTried));
    try_layouts(job, with_agents(state_, job));
  }
  return state_.choice(job) != before;
}

bool Moves::try_small_moves(size_t job) {
  return policy_ != Policy::kPlaced &&
         try_layouts(job, neighbourhood(state_, job, candidates(job)));
}

bool Moves::try_trees(size_t job) {
  bool has_moved = false;
  for (const CandidateTree* candidate : best_candidates(job, kTreesTried)) {
    has_moved |= state_.offer(job, Layout{{candidate->tree}});
  }
  return has_moved;
}

bool Moves::try_layouts(size_t job, std::vector<Layout> layouts) {
  bool has_moved = false;
  for (Layout& layout : layouts) {
    if (has_budget()) has_moved |= state_.offer(job, std::move(layout));
  }
  return has_moved;
}

double Moves::latency(size_t job) const {
  const double rtt = state_.choice(job)->footprint.hold_seconds / 2;
  return rtt + kTensorBits / state_.share(job).bits_per_second;
}

// Each job optimises only its own latency. A job that is already placed needs a clear gain, or jobs
// could displace each other forever.
bool Moves::try_for_least_latency(size_t job) {
  const ChoiceRef before = state_.choice(job);
  double to_beat = before ? latency(job) / kClearGain : INFINITY;
  for (const CandidateTree* candidate : best_candidates(job, kSwitchesTried)) {
    Solution old = state_.solution();
    if (state_.put(job, state_.prepare(job, {{candidate->tree}})) && latency(job) < to_beat) {
      to_beat = latency(job);
    } else {
      state_.restore(std::move(old));
    }
  }
  return state_.choice(job) != before;
}

}  // namespace weir::plan
