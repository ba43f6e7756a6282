// The parts of a node's status JSON. Each takes a snapshot on the main core, and returns a function
// that writes it on the status thread.
#pragma once

#include "common/aggregator/pool.h"
#include "common/control/job_status.h"
#include "common/daemon/status_server.h"
#include "common/dpdk/dpdk_workers.h"
#include "common/transport/link_monitor.h"

namespace weir {

// Ports and counters. The worker cores must be halted.
StatusWriter snapshot_node(DpdkWorkers& workers);
// Its writer must run after that of snapshot_node, which lists the ports.
StatusWriter snapshot_links(const LinkMonitor& links);
StatusWriter snapshot_pool(const Pool& pool);
// The jobs that this node controls.
StatusWriter snapshot_jobs(std::vector<JobStatus> jobs);

}  // namespace weir
