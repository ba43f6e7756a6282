// What jobs will get from their layouts.
#pragma once

#include "common/control/network.h"
#include "common/control/placement.h"

namespace weir::plan {

std::vector<Placement> forecast(const Network& network, std::span<const Demand> demands,
                                Layouts layouts);

}  // namespace weir::plan
