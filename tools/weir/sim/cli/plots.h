// What the page plots: which curves, in which units.
#pragma once

#include "tools/weir/sim/cli/report.h"

namespace weir::sim {

enum class Quantity : uint8_t { kSeconds, kBitsPerSecond, kBytes, kCount };

struct Point {
  double seconds = 0;
  double value = 0;
};

using Line = std::vector<Point>;

struct Curve {
  std::string label;
  std::vector<Line> lines;  // one for each run
};

struct Plot {
  std::string title;
  std::string note;
  Quantity quantity = Quantity::kCount;
  bool is_scatter = false;
  std::vector<Curve> curves;  // those that rise highest, and none that stays at zero
  size_t curves_left_out = 0;
};

std::vector<Plot> make_plots(const Report& report);

// The page's style sheet colours curve N by the class "cN". All of a plot's runs share their axes.
std::string draw_chart(const Plot& plot, size_t run, Duration longest_run, double width);

}  // namespace weir::sim
