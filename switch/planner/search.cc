#include "switch/planner/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "switch/planner/moves.h"
#include "switch/planner/relaxation.h"

namespace weir::plan {
namespace {

constexpr size_t kMaxCandidatesRelaxed = 24;
constexpr size_t kMaxCostsRelaxed = 200'000;
constexpr size_t kMaxJobsPerturbed = 4;
constexpr size_t kPerturbationsPerJob = 12;
constexpr size_t kMaxLargeRounds = 2;
constexpr double kNoticeableChange = 0.05;

using Windows = std::vector<uint16_t>;  // by job

// A link without a `rate` may be far slower than the model assumes, and then a narrow window would
// starve the job.
bool may_narrow(const SearchState& state, size_t job) {
  const Share& fair = state.share(job);
  return state.choice(job) && !(state.demand(job).is_pinned && state.current(job)) &&
         fair.bottleneck.kind == Bottleneck::Kind::kLink &&
         state.network().links()[fair.link].has_rate;
}

// Repeats until stable, since the capacity that one job gives up may put another above its share.
void narrow_to_fair_rates(SearchState& state, Windows& windows) {
  for (bool has_narrowed = true; std::exchange(has_narrowed, false);) {
    const std::vector<Share> unweighted = state.shares_with(windows);
    for (size_t job = 0; job < state.size(); ++job) {
      const double fair = state.share(job).bits_per_second;
      if (!may_narrow(state, job) || unweighted[job].bits_per_second <= kClearGain * fair) continue;
      const double chunks = chunks_in_flight(state.network(), state.choice(job)->footprint, fair);
      const double narrow = std::max(1.0, std::round(chunks));
      if (narrow >= windows[job]) continue;
      windows[job] = static_cast<uint16_t>(narrow);
      has_narrowed = true;
    }
  }
}

// A new window pauses its job as a new tree does, so keep the old one unless the change matters.
void keep_harmless_windows(SearchState& state, Windows& windows) {
  Windows kept = windows;
  for (size_t job = 0; job < state.size(); ++job) {
    const ChoiceRef& choice = state.choice(job);
    if (choice && choice->is_current) kept[job] = state.demand(job).current->window_chunks;
  }
  if (kept == windows) return;
  const std::vector<Share> before = state.shares_with(kept);
  const std::vector<Share> after = state.shares_with(windows);
  const bool is_worth_it = has_clear_gain(before, after);
  for (size_t job = 0; job < state.size(); ++job) {
    const double change = std::abs(after[job].bits_per_second - before[job].bits_per_second);
    if (!is_worth_it || change <= kNoticeableChange * before[job].bits_per_second) {
      windows[job] = kept[job];
    }
  }
}

// The solution's layouts with their final windows. Real links ignore tenants' weights, so if
// `sets_rates`, a job that would exceed its weighted share of a link gets a narrower window.
Layouts with_final_windows(SearchState& state, bool sets_rates) {
  Windows windows(state.size());
  for (size_t job = 0; job < state.size(); ++job) {
    if (state.choice(job)) windows[job] = state.choice(job)->layout.window_chunks;
  }
  if (sets_rates) narrow_to_fair_rates(state, windows);
  keep_harmless_windows(state, windows);
  Layouts layouts(state.size());
  for (size_t job = 0; job < state.size(); ++job) {
    if (!state.choice(job)) continue;
    layouts[job] = state.choice(job)->layout;
    layouts[job]->window_chunks = windows[job];
  }
  return layouts;
}

bool are_identical(const SearchState& state, size_t one, size_t other) {
  const auto traits = [&](size_t job) {
    const Demand& demand = state.demand(job);
    return std::tie(demand.hosts, demand.tenant, demand.aggregators, state.choice(job)->layout);
  };
  return traits(one) == traits(other);
}

class Search {
 public:
  Search(const NetworkModel& network, std::span<const Demand> demands, const CancelCheck& give_up)
      : state_(network, demands), moves_(state_, give_up), policy_(network.fabric().policy) {}

  Layouts run() {
    const std::vector<size_t> unplaced = jobs_to_place();
    if (policy_ == Policy::kTree || (policy_ == Policy::kPooled && unplaced.size() > 1)) {
      place_together(unplaced);
    }
    for (const size_t job : unplaced) {
      if (!state_.choice(job)) moves_.place(job);
    }
    moves_.start_budget();
    // The cheapest gains come first, in case the budget runs out.
    if (policy_ != Policy::kPlaced) run_round(&Moves::try_trees);
    for (const size_t job : movable_jobs()) moves_.spread(job);
    run_large_rounds();
    if (policy_ == Policy::kPooled) stripe_all();
    descend();
    if (policy_ != Policy::kPlaced) {
      perturb();
      undo_needless_moves();
    }
    return with_final_windows(state_, policy_ != Policy::kPlaced);
  }

 private:
  // Running jobs whose layouts broke come before new jobs.
  std::vector<size_t> jobs_to_place() const {
    std::vector<size_t> jobs;
    for (const bool was_running : {true, false}) {
      for (size_t job = 0; job < state_.size(); ++job) {
        if (state_.demand(job).current.has_value() != was_running) continue;
        if (state_.is_viable(job) && !state_.choice(job)) jobs.push_back(job);
      }
    }
    return jobs;
  }

  // The LP cannot express reserves, so a job whose tree has no room falls back on `Moves::place`.
  void place_together(std::span<const size_t> unplaced) {
    std::vector<NewJob> new_jobs;
    for (const size_t job : unplaced) {
      if (!may_use_switches(state_.demand(job))) continue;
      const size_t affordable =
          kMaxCostsRelaxed / (2 * state_.demand(job).hosts.size() * unplaced.size());
      auto candidates =
          moves_.best_candidates(job, std::clamp<size_t>(affordable, 2, kMaxCandidatesRelaxed));
      if (!candidates.empty()) new_jobs.push_back({job, std::move(candidates)});
    }
    if (new_jobs.empty()) return;
    const std::vector<const CandidateTree*> chosen = relax_and_round(state_, new_jobs);
    for (size_t index = 0; index < new_jobs.size(); ++index) {
      const size_t job = new_jobs[index].job;
      if (!state_.offer(job, Layout{{chosen[index]->tree}})) moves_.place(job);
    }
  }

  std::vector<size_t> movable_jobs() const {
    std::vector<size_t> jobs;
    for (size_t job = 0; job < state_.size(); ++job) {
      if (state_.is_movable(job)) jobs.push_back(job);
    }
    std::ranges::sort(jobs, {},
                      [&](size_t job) { return std::pair(state_.weighted_rate(job), job); });
    return jobs;
  }

  // Whether every job is as fast as the only link of one of its hosts allows.
  bool are_hosts_saturated() const {
    const Graph& graph = state_.network().topology().graph();
    const auto has_one_link = [&](NodeId node) {
      return graph.is_host(node) && graph.links_from(node).size() == 1;
    };
    for (size_t job = 0; job < state_.size(); ++job) {
      if (!state_.choice(job)) continue;
      const auto& [kind, from, to] = state_.share(job).bottleneck;
      if (kind != Bottleneck::Kind::kLink || !(has_one_link(from) || has_one_link(to)))
        return false;
      if (state_.is_movable(job) && !state_.choice(job)->layout.agent_roots.empty()) return false;
    }
    return true;
  }

  // Tries `move` on each job, but skips a job if an identical one has just failed to improve.
  bool run_round(bool (Moves::*move)(size_t)) {
    bool has_improved = false;
    std::vector<size_t> stuck;
    for (const size_t job : movable_jobs()) {
      if (!moves_.has_budget()) return false;
      const Choice& choice = *state_.choice(job);
      if ((choice.is_current || choice.is_spread) && are_hosts_saturated()) continue;
      const auto is_identical = [&](size_t other) { return are_identical(state_, job, other); };
      if (std::ranges::any_of(stuck, is_identical)) continue;
      if ((moves_.*move)(job)) {
        has_improved = true;
        stuck.clear();
      } else {
        stuck.push_back(job);
      }
    }
    return has_improved;
  }

  void run_large_rounds() {
    for (size_t round = 0; round < kMaxLargeRounds; ++round) {
      if (!run_round(&Moves::try_large_moves)) return;
    }
  }

  void descend() {
    while (run_round(&Moves::try_small_moves) || run_round(&Moves::try_large_moves)) continue;
  }

  // Pools share fairly by themselves once all jobs use all of them. No job gains by striping alone,
  // so all are moved at once.
  void stripe_all() {
    for (const unsigned most_lanes : {4U, 8U, 16U}) {
      const auto lacks_slots = [](const Share& share) {
        return share.bottleneck.kind == Bottleneck::Kind::kPool;
      };
      if (std::ranges::none_of(state_.solution().shares, lacks_slots)) return;
      Solution old = state_.solution();
      for (const size_t job : movable_jobs()) {
        if (moves_.has_budget()) moves_.stripe(job, most_lanes);
      }
      run_round(&Moves::try_large_moves);
      if (!state_.is_better_than(old)) state_.restore(std::move(old));
    }
  }

  // Escapes local optima from which two jobs must move at once: forces one job onto another tree,
  // and lets the others respond first.
  void perturb() {
    const std::vector<size_t> jobs = movable_jobs();
    if (jobs.size() > kMaxJobsPerturbed) return;
    for (size_t attempt = 0; attempt < kPerturbationsPerJob; ++attempt) {
      for (const size_t job : jobs) {
        if (!moves_.has_budget() || are_hosts_saturated()) return;
        const std::vector<const CandidateTree*> candidates =
            moves_.best_candidates(job, kPerturbationsPerJob);
        if (attempt < candidates.size()) force_move(job, candidates[attempt]->tree);
      }
    }
  }

  void force_move(size_t forced, const Tree& tree) {
    Solution old = state_.solution();
    if (!state_.put(forced, state_.prepare(forced, {{tree}}))) return;
    for (const size_t job : movable_jobs()) {
      if (job != forced) moves_.try_large_moves(job);
    }
    descend();
    if (!state_.is_better_than(old)) state_.restore(std::move(old));
  }

  // Later moves may have taken away the reason for an earlier one.
  void undo_needless_moves() {
    for (size_t job = 0; job < state_.size(); ++job) {
      if (!state_.current(job) || state_.choice(job) == state_.current(job)) continue;
      Solution moved = state_.solution();
      if (state_.put(job, state_.current(job)) && is_worth_a_pause(job, state_.solution(), moved)) {
        state_.restore(std::move(moved));
      }
    }
  }

  SearchState state_;
  Moves moves_;
  Policy policy_;
};

}  // namespace

Layouts search_layouts(const NetworkModel& network, std::span<const Demand> demands,
                       const CancelCheck& give_up) {
  return Search(network, demands, give_up).run();
}

}  // namespace weir::plan
