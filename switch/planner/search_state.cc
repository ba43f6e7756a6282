#include "switch/planner/search_state.h"

#include <algorithm>
#include <cmath>

namespace weir::plan {
namespace {

constexpr uint64_t kStepsPerPath = 300;

// The search minimises the sum over jobs of (rate / weight) ^ -16, an alpha-fair objective. That is
// close to max-min fairness, but also rewards gains of jobs other than the slowest.
constexpr double kFairnessExponent = 16;
constexpr double kScoreTolerance = 1e-7;

// Incast at an agent builds queues, which the model leaves out. In the simulator they also slow the
// lanes and jobs that are short of slots.
double penalty_of_agents(const Demand& demand) {
  return 0.02 + 0.08 * std::max(0.0, std::log2(static_cast<double>(demand.hosts.size()) / 4));
}

// The planner does not know a job's sizes. So it weighs the time of a small collective, which
// includes two RTTs, against that of a large one.
double penalty_of_latency(const Footprint& footprint) {
  constexpr double kSmallSeconds = 20e-6;  // 256 KiB at 100 Gb/s
  constexpr double kWeightOfSmall = 0.25;
  return std::pow(1 + footprint.hold_seconds / kSmallSeconds, kWeightOfSmall);
}

// The small terms only break ties: fewer bytes on links, then fewer aggregators.
double penalty_of(const Demand& demand, const Layout& layout, const Footprint& footprint) {
  double copies = 0;
  for (const Footprint::LinkLoad& load : footprint.loads) copies += load.copies;
  const auto trees = static_cast<double>(std::max<size_t>(1, layout.trees.size()));
  return 1.001 + 0.005 * std::log2(footprint.lanes) + 0.005 * std::log2(trees) +
         (layout.agent_roots.empty() ? 0 : penalty_of_agents(demand)) +
         1e-3 * copies / static_cast<double>(demand.hosts.size()) +
         1e-4 * std::log2(static_cast<double>(footprint.pools.size()));
}

// Whether `after` keeps all the old roots and adds more. This brings a restarted spine back into
// use.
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

SearchState::SearchState(const NetworkModel& network, std::span<const Demand> demands)
    : network_(network),
      demands_(demands),
      tracer_(network),
      rate_model_(network),
      currents_(demands.size()),
      job_loads_(demands.size()),
      solution_{{}, {}, Reserves(network)} {
  weigh_jobs();
  for (size_t job = 0; job < size(); ++job) {
    if (is_viable(job) && can_keep_current(network.topology(), demands[job])) adopt_current(job);
  }
  solution_.choices = currents_;
  update_shares();
}

void SearchState::weigh_jobs() {
  std::vector<unsigned> job_counts(size());
  for (size_t job = 0; job < size(); ++job) {
    is_viable_.push_back(hosts_are_connected(network_.topology(), demand(job)));
    job_loads_[job].tenant = rate_model_.tenant_of(demand(job).tenant);
    if (is_viable(job)) ++job_counts[job_loads_[job].tenant];
  }
  for (size_t job = 0; job < size(); ++job) {
    const double weight = network_.fabric().weight_of(demand(job).tenant);
    job_loads_[job].weight = weight / std::max(1U, job_counts[job_loads_[job].tenant]);
  }
}

// The window may have been narrowed for jobs that have since ended, so it is computed afresh.
void SearchState::adopt_current(size_t job) {
  Layout layout = *demand(job).current;
  if (!demand(job).is_pinned) layout.window_chunks = 0;
  const std::shared_ptr<Choice> choice = prepare(job, std::move(layout));
  if (!choice) return;
  choice->is_current = true;
  solution_.reserves.take(demand(job), choice->layout);
  currents_[job] = choice;
}

bool SearchState::is_movable(size_t job) const {
  return choice(job) && may_use_switches(demand(job)) && !(demand(job).is_pinned && current(job));
}

Reserves SearchState::reserves_without(size_t job) const {
  Reserves reserves = solution_.reserves;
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
  const double latency_penalty = penalty_of_latency(*footprint);
  const double penalty = penalty_of(demand(job), layout, *footprint);
  return std::make_shared<Choice>(
      Choice{std::move(layout), std::move(*footprint), latency_penalty, penalty});
}

bool SearchState::put(size_t job, const ChoiceRef& choice) {
  if (!choice) return false;
  Reserves reserves = reserves_without(job);
  if (!reserves.try_take(demand(job), choice->layout)) return false;
  solution_.reserves = std::move(reserves);
  solution_.choices[job] = choice;
  update_shares();
  return true;
}

bool SearchState::offer(size_t job, const ChoiceRef& choice) {
  Solution old = solution_;
  if (!put(job, choice)) return false;
  if (!old.choices[job] || is_better_than(old)) return true;
  restore(std::move(old));
  return false;
}

void SearchState::update_shares() {
  for (size_t job = 0; job < size(); ++job) {
    job_loads_[job].footprint = choice(job) ? &choice(job)->footprint : nullptr;
    job_loads_[job].window_chunks = choice(job) ? choice(job)->layout.window_chunks : 0;
  }
  solution_.shares = rate_model_.allocate(job_loads_);
}

std::vector<Share> SearchState::shares_with(std::span<const uint16_t> windows) {
  std::vector<JobLoad> job_loads(size());
  for (size_t job = 0; job < size(); ++job) {
    if (!choice(job)) continue;
    job_loads[job] = {&choice(job)->footprint, windows[job], job_loads_[job].tenant};
  }
  return rate_model_.allocate(job_loads);
}

bool SearchState::is_better_than(const Solution& old) const {
  for (size_t job = 0; job < size(); ++job) {
    const ChoiceRef& before = old.choices[job];
    if (before != choice(job) && before->is_current && !is_worth_a_pause(job, old, solution_)) {
      return false;
    }
  }
  return is_fairer_than(old);
}

// Only the jobs whose rates changed are summed, or a slow job's term would drown the others.
bool SearchState::is_fairer_than(const Solution& old) const {
  const auto score_in = [&](const Solution& solution, size_t job) {
    const Choice& choice = *solution.choices[job];
    return solution.shares[job].bits_per_second / weight(job) / choice.latency_penalty /
           choice.penalty;
  };
  double unit = 0;
  double before = 0;
  double after = 0;
  for (size_t job = 0; job < size(); ++job) {
    if (!choice(job)) continue;
    const double old_score = score_in(old, job);
    const double new_score = score_in(solution_, job);
    if (std::abs(new_score - old_score) < kScoreTolerance * old_score) continue;
    if (unit == 0) unit = old_score;
    before += std::pow(unit / old_score, kFairnessExponent);
    after += std::pow(unit / new_score, kFairnessExponent);
  }
  return after < before * (1 - kScoreTolerance);
}

uint64_t SearchState::steps() const {
  return steps_ + rate_model_.steps() + kStepsPerPath * tracer_.paths_followed();
}

bool has_clear_gain(std::span<const Share> before, std::span<const Share> after) {
  return !std::ranges::equal(before, after, [](const Share& old, const Share& share) {
    return share.bits_per_second <= kClearGain * old.bits_per_second;
  });
}

bool is_worth_a_pause(size_t job, const Solution& before, const Solution& after) {
  return has_clear_gain(before.shares, after.shares) ||
         spreads_further(*before.choices[job], *after.choices[job]);
}

}  // namespace weir::plan
