#include "switch/planner/linear_program.h"

#include <coin/ClpFactorization.hpp>
#include <coin/ClpSimplex.hpp>

#include "common/base/check.h"

// CLP names these two for dense factorisation, which is switched off below. Linking LAPACK for them
// could bring in OpenBLAS, whose threads start before `main` and take the daemons' signals.
extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming)
void dgetrf_() { weir::check(false, "CLP factorises without LAPACK"); }
// NOLINTNEXTLINE(readability-identifier-naming)
void dgetrs_() { weir::check(false, "CLP solves without LAPACK"); }
}

namespace weir::plan {

LinearProgram::LinearProgram() = default;
LinearProgram::~LinearProgram() = default;

int LinearProgram::add_row(double upper_bound) {
  bounds_.push_back(upper_bound);
  return static_cast<int>(bounds_.size() - 1);
}

int LinearProgram::add_column(double objective, std::span<const Term> terms) {
  for (const Term& term : terms) {
    rows_.push_back(term.row);
    coefficients_.push_back(term.coefficient);
  }
  starts_.push_back(static_cast<int>(rows_.size()));
  objective_.push_back(objective);
  return static_cast<int>(objective_.size() - 1);
}

void LinearProgram::load() {
  constexpr double kMaximise = -1;
  solver_ = std::make_unique<ClpSimplex>();
  solver_->setLogLevel(0);
  solver_->loadProblem(static_cast<int>(objective_.size()), static_cast<int>(bounds_.size()),
                       starts_.data(), rows_.data(), coefficients_.data(), nullptr, nullptr,
                       objective_.data(), nullptr, bounds_.data());
  solver_->setOptimizationDirection(kMaximise);
  solver_->factorization()->setDenseThreshold(0);
}

void LinearProgram::fix_at_zero(int column) {
  if (!solver_) load();
  solver_->setColumnUpper(column, 0);
}

std::span<const double> LinearProgram::maximise(int most_iterations) {
  if (!solver_) load();
  solver_->setMaximumIterations(most_iterations);
  solver_->primal();
  return {solver_->primalColumnSolution(), objective_.size()};
}

}  // namespace weir::plan
