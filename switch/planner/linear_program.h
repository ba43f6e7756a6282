// A linear program over non-negative variables, solved by COIN-OR CLP.
#pragma once

#include <memory>
#include <span>
#include <vector>

class ClpSimplex;

namespace weir::plan {

class LinearProgram {
 public:
  struct Term {
    int row = 0;
    double coefficient = 0;
  };

  LinearProgram();
  ~LinearProgram();

  // Both return the new index, and must be called before `fix_at_zero` and `maximise`.
  int add_row(double upper_bound);
  int add_column(double objective, std::span<const Term> terms);

  void fix_at_zero(int column);

  // Warm-starts from the last solution. At the iteration limit, returns the values reached so far.
  std::span<const double> maximise(int most_iterations);

 private:
  void load();

  std::vector<double> bounds_;
  std::vector<double> objective_;
  std::vector<int> starts_{0};
  std::vector<int> rows_;
  std::vector<double> coefficients_;
  std::unique_ptr<ClpSimplex> solver_;
};

}  // namespace weir::plan
