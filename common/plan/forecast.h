// What jobs will get from their layouts.
#pragma once

#include "common/plan/basic.h"
#include "common/plan/planner.h"

namespace weir::plan {

std::vector<Placement> forecast(const Network& network, std::span<const Demand> demands,
                                Layouts layouts);

}  // namespace weir::plan
