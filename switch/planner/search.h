// The local search behind the policies `placed`, `tree` and `pooled`.
//
// New jobs first get an initial layout. Then, in rounds, each job tries other layouts while the
// rest stay fixed, starting with the lowest weighted rate. The search ends at a local optimum, or
// when its budget of steps is spent.
#pragma once

#include "common/control/simple_layouts.h"

namespace weir::plan {

Layouts search_layouts(const NetworkModel& network, std::span<const Demand> demands,
                       const CancelCheck& give_up);

}  // namespace weir::plan
