// The policies `placed`, `tree` and `pooled`.
//
// New jobs get a first layout. Then jobs take turns, the slowest for its weight first, and each
// tries other layouts until nothing is better or the budget of steps is spent.
#pragma once

#include "common/control/basic.h"

namespace weir::plan {

Layouts search_layouts(const Network& network, std::span<const Demand> demands,
                       const GiveUp& give_up);

}  // namespace weir::plan
