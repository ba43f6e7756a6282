// Draws a plot as SVG. It writes only numbers and units, so nothing in it needs escaping.
#pragma once

#include "tools/weir/sim/cli/plots.h"

namespace weir::sim {

// The page's style sheet colours curve N by the class "cN". All of a plot's runs share their axes.
std::string draw_chart(const Plot& plot, size_t run, Duration longest_run, double width);

}  // namespace weir::sim
