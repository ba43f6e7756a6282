// What a node's status says of its pool, and of the jobs that it controls.
#pragma once

#include "common/aggregator/pool.h"
#include "common/control/job_status.h"
#include "common/daemon/status_server.h"

namespace weir {

StatusWriter snapshot_pool(const Pool& pool);
StatusWriter snapshot_jobs(std::vector<JobStatus> jobs);

}  // namespace weir
