// The part of the status JSON that every node has.
#pragma once

#include <nlohmann/json.hpp>

#include "common/dpdk/dpdk_crew.h"

namespace weir {

nlohmann::json common_status(DpdkCrew& crew);

}  // namespace weir
