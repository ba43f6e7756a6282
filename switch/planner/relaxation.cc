#include "switch/planner/relaxation.h"

#include <algorithm>
#include <numeric>

#include "switch/planner/linear_program.h"

namespace weir::plan {
namespace {

constexpr int kMaxIterations = 2000;
constexpr size_t kRounds = 8;

// The total rate's weight in the objective, so that jobs above the lowest rate also get good trees.
constexpr double kTotalRateWeight = 0.01;

using Terms = std::vector<LinearProgram::Term>;

// The first rows are the resources, each scaled to a capacity of 1.
class Relaxation {
 public:
  explicit Relaxation(const SearchState& state)
      : state_(state), capacities_(capacities(state.network())) {
    for (const LinkParams& link : state.network().links())
      unit_ = std::max(unit_, link.bits_per_second);
    for (size_t resource = 0; resource < capacities_.size(); ++resource) program_.add_row(1);
  }

  // Adds a column for each candidate, and a row that makes their rates sum to at least the job's
  // weight times the lowest weighted rate. Returns the first column.
  int add_job(size_t job, std::span<const Costs* const> candidates) {
    const int row = program_.add_row(0);
    min_rate_terms_.push_back({row, state_.weight(job)});
    int last = 0;
    for (const Costs* costs : candidates) {
      Terms terms;
      for (const auto& [resource, amount] : *costs) {
        terms.push_back({static_cast<int>(resource), amount * unit_ / capacities_[resource]});
      }
      terms.push_back({row, -1});
      last = program_.add_column(kTotalRateWeight, terms);
    }
    return last + 1 - static_cast<int>(candidates.size());
  }

  LinearProgram& finish() {
    double weights = 0;
    for (const LinearProgram::Term& term : min_rate_terms_) weights += term.coefficient;
    program_.add_column(weights, min_rate_terms_);
    return program_;
  }

 private:
  const SearchState& state_;
  std::vector<double> capacities_;
  double unit_ = 1;  // rates are scaled by the fastest link
  LinearProgram program_;
  Terms min_rate_terms_;
};

// A new job's columns, and the candidate that they currently round to.
struct JobColumns {
  size_t index = 0;  // among the new jobs
  int first_column = 0;
  int columns = 0;
  int largest = 0;
  double fraction = 0;  // the largest column's share of the job's rate

  void round(std::span<const double> solution) {
    const auto rates =
        solution.subspan(static_cast<size_t>(first_column), static_cast<size_t>(columns));
    const auto most = std::ranges::max_element(rates);
    largest = static_cast<int>(most - rates.begin());
    fraction = *most > 0 ? *most / std::accumulate(rates.begin(), rates.end(), 0.0) : 0;
  }

  void fix(LinearProgram& program) const {
    for (int column = 0; column < columns; ++column) {
      if (column != largest) program.fix_at_zero(first_column + column);
    }
  }
};

std::vector<JobColumns> add_jobs(Relaxation& relaxation, const SearchState& state,
                                 std::span<const NewJob> new_jobs) {
  for (size_t job = 0; job < state.size(); ++job) {
    if (!state.choice(job)) continue;
    const Costs costs = costs_of(state.network(), state.choice(job)->footprint);
    relaxation.add_job(job, std::array{&costs});
  }
  std::vector<JobColumns> all;
  for (const NewJob& new_job : new_jobs) {
    std::vector<const Costs*> candidates;
    candidates.reserve(new_job.candidates.size());
    for (const CandidateTree* candidate : new_job.candidates)
      candidates.push_back(&candidate->costs);
    all.push_back({all.size(), relaxation.add_job(new_job.job, candidates),
                   static_cast<int>(candidates.size())});
  }
  return all;
}

}  // namespace

std::vector<const CandidateTree*> relax_and_round(const SearchState& state,
                                                  std::span<const NewJob> new_jobs) {
  Relaxation relaxation(state);
  std::vector<JobColumns> unfixed = add_jobs(relaxation, state, new_jobs);
  LinearProgram& program = relaxation.finish();
  std::vector<const CandidateTree*> chosen(new_jobs.size());
  const size_t each_round = (new_jobs.size() + kRounds - 1) / kRounds;
  while (!unfixed.empty()) {
    const std::span<const double> solution = program.maximise(kMaxIterations);
    for (JobColumns& job : unfixed) job.round(solution);
    std::ranges::sort(unfixed, {},
                      [](const JobColumns& one) { return std::pair(one.fraction, one.index); });
    for (size_t fixed = 0; fixed < each_round && !unfixed.empty(); ++fixed, unfixed.pop_back()) {
      const JobColumns& job = unfixed.back();
      job.fix(program);
      chosen[job.index] = new_jobs[job.index].candidates[static_cast<size_t>(job.largest)];
    }
  }
  return chosen;
}

}  // namespace weir::plan
