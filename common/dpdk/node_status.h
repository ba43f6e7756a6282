// The part of the status JSON that every node has.
#pragma once

#include "common/dpdk/dpdk_crew.h"
#include "common/dpdk/status_server.h"

namespace weir {

// The other cores must be halted.
StatusWriter snapshot_node(DpdkCrew& crew);

}  // namespace weir
