#include "switch/planner/relaxation.h"

#include <algorithm>
#include <numeric>

#include "switch/planner/linear_program.h"

namespace weir::plan {
namespace {

constexpr int kMostIterations = 2000;
constexpr size_t kRounds = 8;

// Beside the lowest rate, so that jobs above it choose well too.
constexpr double kWorthOfAllRates = 0.01;

using Terms = std::vector<LinearProgram::Term>;

// The first rows are the resources, each scaled to a capacity of 1.
class Relaxation {
 public:
  explicit Relaxation(const SearchState& state)
      : state_(state), whole_(capacities(state.network())) {
    for (const Wire& wire : state.network().wires()) unit_ = std::max(unit_, wire.bits_per_second);
    for (size_t resource = 0; resource < whole_.size(); ++resource) program_.add_row(1);
  }

  // Its columns' rates must add up to the level times its weight. Returns the first of them.
  int add_job(size_t job, std::span<const Costs* const> options) {
    const int row = program_.add_row(0);
    level_.push_back({row, state_.weight(job)});
    int last = 0;
    for (const Costs* costs : options) {
      Terms terms;
      for (const auto& [resource, amount] : *costs) {
        terms.push_back({static_cast<int>(resource), amount * unit_ / whole_[resource]});
      }
      terms.push_back({row, -1});
      last = program_.add_column(kWorthOfAllRates, terms);
    }
    return last + 1 - static_cast<int>(options.size());
  }

  LinearProgram& finish() {
    double weights = 0;
    for (const LinearProgram::Term& term : level_) weights += term.factor;
    program_.add_column(weights, level_);
    return program_;
  }

 private:
  const SearchState& state_;
  std::vector<double> whole_;
  double unit_ = 1;  // of rates
  LinearProgram program_;
  Terms level_;
};

struct Ballot {
  size_t applicant = 0;
  int first_column = 0;
  int columns = 0;
  int favourite = 0;
  double leaning = 0;  // the favourite's part of the job's rate

  void count(std::span<const double> solution) {
    const auto rates =
        solution.subspan(static_cast<size_t>(first_column), static_cast<size_t>(columns));
    const auto most = std::ranges::max_element(rates);
    favourite = static_cast<int>(most - rates.begin());
    leaning = *most > 0 ? *most / std::accumulate(rates.begin(), rates.end(), 0.0) : 0;
  }

  void close(LinearProgram& program) const {
    for (int column = 0; column < columns; ++column) {
      if (column != favourite) program.fix_at_zero(first_column + column);
    }
  }
};

std::vector<Ballot> add_jobs(Relaxation& relaxation, const SearchState& state,
                             std::span<const Applicant> applicants) {
  for (size_t job = 0; job < state.size(); ++job) {
    if (!state.choice(job)) continue;
    const Costs costs = costs_of(state.network(), state.choice(job)->footprint);
    relaxation.add_job(job, std::array{&costs});
  }
  std::vector<Ballot> ballots;
  for (const Applicant& applicant : applicants) {
    std::vector<const Costs*> options;
    options.reserve(applicant.options.size());
    for (const Option* option : applicant.options) options.push_back(&option->costs);
    ballots.push_back({ballots.size(), relaxation.add_job(applicant.job, options),
                       static_cast<int>(options.size())});
  }
  return ballots;
}

}  // namespace

std::vector<const Option*> relax_and_round(const SearchState& state,
                                           std::span<const Applicant> applicants) {
  Relaxation relaxation(state);
  std::vector<Ballot> open = add_jobs(relaxation, state, applicants);
  LinearProgram& program = relaxation.finish();
  std::vector<const Option*> chosen(applicants.size());
  const size_t each_round = (applicants.size() + kRounds - 1) / kRounds;
  while (!open.empty()) {
    const std::span<const double> solution = program.maximise(kMostIterations);
    for (Ballot& ballot : open) ballot.count(solution);
    std::ranges::sort(open, {},
                      [](const Ballot& one) { return std::pair(one.leaning, one.applicant); });
    for (size_t closed = 0; closed < each_round && !open.empty(); ++closed, open.pop_back()) {
      const Ballot& ballot = open.back();
      ballot.close(program);
      chosen[ballot.applicant] =
          applicants[ballot.applicant].options[static_cast<size_t>(ballot.favourite)];
    }
  }
  return chosen;
}

}  // namespace weir::plan
