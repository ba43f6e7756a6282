#include "common/plan/turns.h"

#include <algorithm>
#include <cmath>

#include "common/plan/variants.h"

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

Turns::Turns(Board& board, const GiveUp& give_up)
    : board_(board),
      give_up_(give_up),
      policy_(board.network().fabric().policy),
      menus_(board.size()) {}

void Turns::open_budget() {
  const size_t links = board_.network().fabric().links.size();
  const uint64_t per_link = board_.size() > links ? kCrowdedStepsPerLink : kStepsPerLink;
  const bool is_urgent = std::ranges::any_of(board_.demands(), &Demand::is_stranded);
  last_step_ =
      board_.steps() + std::min(is_urgent ? kMostUrgentSteps : kMostSteps, per_link * links);
}

const Menu& Turns::menu(size_t job) {
  std::optional<Menu>& menu = menus_[job];
  if (!menu) menu = menu_for(board_, job);
  return *menu;
}

std::vector<const Option*> Turns::best_options(size_t job, size_t most) {
  return Headroom(board_, job).best_of(menu(job), most);
}

void Turns::place(size_t job) {
  if (may_use_switches(board_.demand(job))) {
    if (policy_ == Policy::kPlaced ? try_for_least_latency(job) : try_trees(job)) return;
  }
  auto layout = in_agents(board_.network(), board_.demand(job), board_.reserves_without(job));
  if (layout) board_.offer(job, std::move(*layout));
}

void Turns::spread(size_t job) {
  if (policy_ != Policy::kPooled) return;
  const Choice& choice = *board_.choice(job);
  if (choice.is_current && !has_budget()) return;
  const std::vector<NodeId> centres = equal_centres(board_, job);
  if (centres.size() <= choice.layout.trees.size()) return;
  board_.offer(job, spread_over(board_, job, centres));
}

void Turns::stripe(size_t job, unsigned most_lanes) {
  std::vector<Layout> layouts =
      Headroom(board_, job, Headroom::Beside::kNobody).packings(menu(job), most_lanes, 2);
  if (!layouts.empty()) board_.put(job, board_.prepare(job, std::move(layouts[0])));
}

bool Turns::improve(size_t job) {
  if (policy_ == Policy::kPlaced) return try_for_least_latency(job);
  const ChoiceRef before = board_.choice(job);
  try_trees(job);
  if (policy_ == Policy::kPooled) {
    spread(job);
    try_layouts(job, Headroom(board_, job).packings(menu(job), kMaxTreeLanes, kPackingsTried));
    try_layouts(job, with_agents(board_, job));
  }
  return board_.choice(job) != before;
}

bool Turns::refine(size_t job) {
  return policy_ != Policy::kPlaced && try_layouts(job, variants(board_, job, menu(job)));
}

bool Turns::try_trees(size_t job) {
  bool has_moved = false;
  for (const Option* option : best_options(job, kTreesTried)) {
    has_moved |= board_.offer(job, Layout{{option->tree}});
  }
  return has_moved;
}

bool Turns::try_layouts(size_t job, std::vector<Layout> layouts) {
  bool has_moved = false;
  for (Layout& layout : layouts) {
    if (has_budget()) has_moved |= board_.offer(job, std::move(layout));
  }
  return has_moved;
}

double Turns::latency(size_t job) const {
  const double round_trip = board_.choice(job)->footprint.hold_seconds / 2;
  return round_trip + kTensorBits / board_.share(job).bits_per_second;
}

// Each job minds only itself. A placed one needs a clear gain, or jobs could chase each other.
bool Turns::try_for_least_latency(size_t job) {
  const ChoiceRef before = board_.choice(job);
  double to_beat = before ? latency(job) / kClearGain : INFINITY;
  for (const Option* option : best_options(job, kSwitchesTried)) {
    Position old = board_.position();
    if (board_.put(job, board_.prepare(job, {{option->tree}})) && latency(job) < to_beat) {
      to_beat = latency(job);
    } else {
      board_.restore(std::move(old));
    }
  }
  return board_.choice(job) != before;
}

}  // namespace weir::plan
