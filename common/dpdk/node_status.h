// The part of the status JSON that every node has.
#pragma once

#include <nlohmann/json.hpp>

#include "common/dpdk/dpdk_ports.h"

namespace weir {

nlohmann::json common_status(DpdkPorts& ports);

}  // namespace weir
