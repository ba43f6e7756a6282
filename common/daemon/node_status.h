// The part of the status JSON that every node has.
#pragma once

#include "common/daemon/status_server.h"
#include "common/dpdk/dpdk_workers.h"

namespace weir {

// The worker cores must be halted.
StatusWriter snapshot_node(DpdkWorkers& workers);

}  // namespace weir
