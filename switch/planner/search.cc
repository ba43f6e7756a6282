#include "switch/planner/search.h"

#include <algorithm>

#include "common/control/windows.h"
#include "switch/planner/relaxation.h"
#include "switch/planner/turns.h"

namespace weir::plan {
namespace {

constexpr size_t kMostOptionsRelaxed = 24;
constexpr size_t kMostCostsRelaxed = 200'000;
constexpr size_t kMostJobsShaken = 4;
constexpr size_t kShakesPerJob = 12;
constexpr size_t kMostLargeRounds = 2;

bool are_twins(const SearchState& state, size_t one, size_t other) {
  const auto traits = [&](size_t job) {
    const Demand& demand = state.demand(job);
    return std::tie(demand.hosts, demand.tenant, demand.aggregators, state.choice(job)->layout);
  };
  return traits(one) == traits(other);
}

class Search {
 public:
  Search(const Network& network, std::span<const Demand> demands, const GiveUp& give_up)
      : state_(network, demands), turns_(state_, give_up), policy_(network.fabric().policy) {}

  Layouts run() {
    const std::vector<size_t> newcomers = jobs_to_place();
    if (policy_ == Policy::kTree || (policy_ == Policy::kPooled && newcomers.size() > 1)) {
      place_together(newcomers);
    }
    for (const size_t job : newcomers) {
      if (!state_.choice(job)) turns_.place(job);
    }
    turns_.open_budget();
    // The cheapest gains come first, in case the budget runs out.
    if (policy_ != Policy::kPlaced) take_one_round(&Turns::try_trees);
    for (const size_t job : movable_jobs()) turns_.spread(job);
    take_large_steps();
    if (policy_ == Policy::kPooled) stripe_all();
    take_turns();
    if (policy_ != Policy::kPlaced) {
      shake();
      undo_needless_moves();
    }
    return with_final_windows(state_, policy_ != Policy::kPlaced);
  }

 private:
  // Those whose layouts broke come first.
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

  // Reserves are not linear, so a job whose tree then has no room is left for `Turns::place`.
  void place_together(std::span<const size_t> newcomers) {
    std::vector<Applicant> applicants;
    for (const size_t job : newcomers) {
      if (!may_use_switches(state_.demand(job))) continue;
      const size_t affordable =
          kMostCostsRelaxed / (2 * state_.demand(job).hosts.size() * newcomers.size());
      auto options =
          turns_.best_options(job, std::clamp<size_t>(affordable, 2, kMostOptionsRelaxed));
      if (!options.empty()) applicants.push_back({job, std::move(options)});
    }
    if (applicants.empty()) return;
    const std::vector<const Option*> chosen = relax_and_round(state_, applicants);
    for (size_t index = 0; index < applicants.size(); ++index) {
      const size_t job = applicants[index].job;
      if (!state_.offer(job, Layout{{chosen[index]->tree}})) turns_.place(job);
    }
  }

  std::vector<size_t> movable_jobs() const {
    std::vector<size_t> jobs;
    for (size_t job = 0; job < state_.size(); ++job) {
      if (state_.is_movable(job)) jobs.push_back(job);
    }
    std::ranges::sort(jobs, {}, [&](size_t job) { return std::pair(state_.level(job), job); });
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

  // A job that is just like one that found nothing would find nothing either.
  bool take_one_round(bool (Turns::*turn)(size_t)) {
    bool has_improved = false;
    std::vector<size_t> stuck;
    for (const size_t job : movable_jobs()) {
      if (!turns_.has_budget()) return false;
      const Choice& choice = *state_.choice(job);
      if ((choice.is_current || choice.is_spread) && are_hosts_saturated()) continue;
      const auto is_twin = [&](size_t other) { return are_twins(state_, job, other); };
      if (std::ranges::any_of(stuck, is_twin)) continue;
      if ((turns_.*turn)(job)) {
        has_improved = true;
        stuck.clear();
      } else {
        stuck.push_back(job);
      }
    }
    return has_improved;
  }

  void take_large_steps() {
    for (size_t round = 0; round < kMostLargeRounds; ++round) {
      if (!take_one_round(&Turns::improve)) return;
    }
  }

  void take_turns() {
    while (take_one_round(&Turns::refine) || take_one_round(&Turns::improve)) continue;
  }

  // Pools are fair by themselves if all jobs draw on all of them, but no job gains by going first.
  void stripe_all() {
    for (const unsigned most_lanes : {4U, 8U, 16U}) {
      const auto lacks_slots = [](const Share& share) {
        return share.bottleneck.kind == Bottleneck::Kind::kPool;
      };
      if (std::ranges::none_of(state_.position().shares, lacks_slots)) return;
      Position old = state_.position();
      for (const size_t job : movable_jobs()) {
        if (turns_.has_budget()) turns_.stripe(job, most_lanes);
      }
      take_one_round(&Turns::improve);
      if (!state_.is_better_than(old)) state_.restore(std::move(old));
    }
  }

  // Some gains need two jobs to move at once. So one is pushed, and the others answer first.
  void shake() {
    const std::vector<size_t> jobs = movable_jobs();
    if (jobs.size() > kMostJobsShaken) return;
    for (size_t attempt = 0; attempt < kShakesPerJob; ++attempt) {
      for (const size_t job : jobs) {
        if (!turns_.has_budget() || are_hosts_saturated()) return;
        const std::vector<const Option*> options = turns_.best_options(job, kShakesPerJob);
        if (attempt < options.size()) push(job, options[attempt]->tree);
      }
    }
  }

  void push(size_t pushed, const Tree& tree) {
    Position old = state_.position();
    if (!state_.put(pushed, state_.prepare(pushed, {{tree}}))) return;
    for (const size_t job : movable_jobs()) {
      if (job != pushed) turns_.improve(job);
    }
    take_turns();
    if (!state_.is_better_than(old)) state_.restore(std::move(old));
  }

  // Later moves may have taken away the reason for an earlier one.
  void undo_needless_moves() {
    for (size_t job = 0; job < state_.size(); ++job) {
      if (!state_.current(job) || state_.choice(job) == state_.current(job)) continue;
      Position moved = state_.position();
      if (state_.put(job, state_.current(job)) && is_worth_a_pause(job, state_.position(), moved)) {
        state_.restore(std::move(moved));
      }
    }
  }

  SearchState state_;
  Turns turns_;
  Policy policy_;
};

}  // namespace

Layouts search_layouts(const Network& network, std::span<const Demand> demands,
                       const GiveUp& give_up) {
  return Search(network, demands, give_up).run();
}

}  // namespace weir::plan
