// The plots of the HTML page: their curves and units, and their SVG.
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
  std::vector<Curve> curves;  // those with the highest means; none is all zeros
  size_t curves_left_out = 0;
};

std::vector<Plot> make_plots(const Report& report);

// Draws one run of the plot as SVG, on axes that all runs share. Curve N has the CSS class "cN".
std::string draw_chart(const Plot& plot, size_t run, Duration longest_run, double width);

}  // namespace weir::sim
