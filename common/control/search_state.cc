#include "common/control/search_state.h"

#include <algorithm>
#include <cmath>

#include "common/control/windows.h"

namespace weir::plan {
namespace {

constexpr uint64_t kStepsPerPath = 300;

// The search lowers the sum of each job's level to the minus this power. That is close to max-min
// fairness, but also sees gains above the lowest level.
constexpr double kFairnessExponent = 16;
constexpr double kScoreTolerance = 1e-7;

// Many ranks that send to one agent make queues, which the model leaves out. In the simulator those
// also slow the lanes and jobs that are short of slots.
double burden_of_agents(const Demand& demand) {
  return 0.02 + 0.08 * std::max(0.0, std::log2(static_cast<double>(demand.hosts.size()) / 4));
}

// The small terms only break ties: fewer bytes on links, then less delay, then fewer aggregators.
double burden_of(const Demand& demand, const Layout& layout, const Footprint& footprint) {
  double copies = 0;
  for (const Footprint::Load& load : footprint.loads) copies += load.copies;
  const auto trees = static_cast<double>(std::max<size_t>(1, layout.trees.size()));
  return 1.001 + 0.005 * std::log2(footprint.lanes) + 0.005 * std::log2(trees) +
         (layout.agent_roots.empty() ? 0 : burden_of_agents(demand)) +
         1e-3 * copies / static_cast<double>(demand.hosts.size()) +
         1e-4 * std::log2(static_cast<double>(footprint.stakes.size())) +
         3e-4 * std::log2(footprint.hold_seconds * 1e6);
}

// So that a switch that was restarted is used again.
bool spreads_further(const Choice& before, const Choice& after) {
  const auto is_kept = [&](const Tree& old) {
    return std::ranges::any_of(
        after.layout.trees, [&](const Tree& tree) { return tree.vertices[0] == old.vertices[0]; });
  };
  return after.is_spread && before.layout.agent_roots.empty() &&
         before.layout.trees.size() < after.layout.trees.size() &&
         std::ranges::all_of(before.layout.trees, is_kept);
}

}  // namespace

SearchState::SearchState(const Network& network, std::span<const Demand> demands)
    : network_(network),
      demands_(demands),
      tracer_(network),
      sharing_(network),
      currents_(demands.size()),
      contenders_(demands.size()),
      position_{{}, {}, Reserves(network)} {
  weigh_jobs();
  for (size_t job = 0; job < size(); ++job) {
    if (is_viable(job) && can_keep_current(network.topology(), demands[job])) adopt_current(job);
  }
  position_.choices = currents_;
  reshare();
}

void SearchState::weigh_jobs() {
  std::vector<unsigned> job_counts(size());
  for (size_t job = 0; job < size(); ++job) {
    is_viable_.push_back(hosts_can_meet(network_.topology(), demand(job)));
    contenders_[job].tenant = sharing_.tenant_of(demand(job).tenant);
    if (is_viable(job)) ++job_counts[contenders_[job].tenant];
  }
  for (size_t job = 0; job < size(); ++job) {
    const double weight = network_.fabric().weight_of(demand(job).tenant);
    contenders_[job].weight = weight / std::max(1U, job_counts[contenders_[job].tenant]);
  }
}

// Its window may have been narrowed for jobs that are gone, so that is chosen afresh.
void SearchState::adopt_current(size_t job) {
  Layout layout = *demand(job).current;
  if (!demand(job).is_pinned) layout.window_chunks = 0;
  const std::shared_ptr<Choice> choice = prepare(job, std::move(layout));
  if (!choice) return;
  choice->is_current = true;
  position_.reserves.take(demand(job), choice->layout);
  currents_[job] = choice;
}

bool SearchState::is_movable(size_t job) const {
  return choice(job) && may_use_switches(demand(job)) && !(demand(job).is_pinned && current(job));
}

Reserves SearchState::reserves_without(size_t job) const {
  Reserves reserves = position_.reserves;
  if (choice(job)) reserves.give_back(demand(job), choice(job)->layout);
  return reserves;
}

std::optional<Footprint> SearchState::trace(size_t job, const Layout& layout) {
  if (demand(job).needs_order && layout.is_deep(demand(job).hosts)) return {};
  return tracer_.trace(demand(job), layout);
}

std::shared_ptr<Choice> SearchState::prepare(size_t job, Layout layout) {
  std::optional<Footprint> footprint = trace(job, layout);
  if (!footprint) return nullptr;
  if (layout.window_chunks == 0) {
    layout.window_chunks = full_window(network_, demand(job), layout, *footprint);
  }
  const double burden = burden_of(demand(job), layout, *footprint);
  return std::make_shared<Choice>(Choice{std::move(layout), std::move(*footprint), burden});
}

bool SearchState::put(size_t job, const ChoiceRef& choice) {
  if (!choice) return false;
  Reserves reserves = reserves_without(job);
  if (!reserves.try_take(demand(job), choice->layout)) return false;
  position_.reserves = std::move(reserves);
  position_.choices[job] = choice;
  reshare();
  return true;
}

bool SearchState::offer(size_t job, const ChoiceRef& choice) {
  Position old = position_;
  if (!put(job, choice)) return false;
  if (!old.choices[job] || is_better_than(old)) return true;
  restore(std::move(old));
  return false;
}

void SearchState::reshare() {
  for (size_t job = 0; job < size(); ++job) {
    contenders_[job].footprint = choice(job) ? &choice(job)->footprint : nullptr;
    contenders_[job].window_chunks = choice(job) ? choice(job)->layout.window_chunks : 0;
  }
  position_.shares = sharing_.share(contenders_);
}

std::vector<Share> SearchState::shares_with(std::span<const uint16_t> windows, bool by_weight) {
  std::vector<Contender> contenders(size());
  for (size_t job = 0; job < size(); ++job) {
    if (!choice(job)) continue;
    contenders[job] = {&choice(job)->footprint, windows[job], contenders_[job].tenant,
                       by_weight ? weight(job) : 1};
  }
  return sharing_.share(contenders);
}

bool SearchState::is_better_than(const Position& old) const {
  for (size_t job = 0; job < size(); ++job) {
    const ChoiceRef& before = old.choices[job];
    if (before != choice(job) && before->is_current && !is_worth_a_pause(job, old, position_)) {
      return false;
    }
  }
  return is_fairer_than(old);
}

// Only the jobs that differ are summed, or a slow one's term would drown the others.
bool SearchState::is_fairer_than(const Position& old) const {
  const auto level_in = [&](const Position& position, size_t job) {
    return position.shares[job].bits_per_second / weight(job) / position.choices[job]->burden;
  };
  double unit = 0;
  double before = 0;
  double after = 0;
  for (size_t job = 0; job < size(); ++job) {
    if (!choice(job)) continue;
    const double old_level = level_in(old, job);
    const double new_level = level_in(position_, job);
    if (std::abs(new_level - old_level) < kScoreTolerance * old_level) continue;
    if (unit == 0) unit = old_level;
    before += std::pow(unit / old_level, kFairnessExponent);
    after += std::pow(unit / new_level, kFairnessExponent);
  }
  return after < before * (1 - kScoreTolerance);
}

uint64_t SearchState::steps() const {
  return steps_ + sharing_.steps() + kStepsPerPath * tracer_.paths_followed();
}

bool has_clear_gain(std::span<const Share> before, std::span<const Share> after) {
  return !std::ranges::equal(before, after, [](const Share& old, const Share& share) {
    return share.bits_per_second <= kClearGain * old.bits_per_second;
  });
}

bool is_worth_a_pause(size_t job, const Position& before, const Position& after) {
  return has_clear_gain(before.shares, after.shares) ||
         spreads_further(*before.choices[job], *after.choices[job]);
}

}  // namespace weir::plan
