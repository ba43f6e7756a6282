// A linear program over variables that are not negative, solved by COIN-OR CLP.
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
    double factor = 0;
  };

  LinearProgram();
  ~LinearProgram();

  // These return the new index, and must come before the first `maximise`.
  int add_row(double at_most);
  int add_column(double worth, std::span<const Term> terms);

  void fix_at_zero(int column);

  // Goes on from the last solution. At the limit it returns the values that it has come to.
  std::span<const double> maximise(int most_iterations);

 private:
  void load();

  std::vector<double> bounds_;
  std::vector<double> worths_;
  std::vector<int> starts_{0};
  std::vector<int> rows_;
  std::vector<double> factors_;
  std::unique_ptr<ClpSimplex> solver_;
};

}  // namespace weir::plan
