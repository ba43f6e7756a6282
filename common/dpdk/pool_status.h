// What a node's status says of its pool, and of the jobs that it controls.
#pragma once

#include "common/controller/job_status.h"
#include "common/dpdk/status_server.h"
#include "common/pool/pool.h"

namespace weir {

StatusWriter snapshot_pool(const Pool& pool);
StatusWriter snapshot_jobs(std::vector<JobStatus> jobs);

}  // namespace weir
