// Who waits for whom in a job that has stopped moving.
#pragma once

#include "tools/weir/inspect/job_trace.h"

namespace weir::inspect {

// Those nearest to the cause. Empty unless the job has stood still for a while.
std::vector<Wait> find_waits(const JobTrace& job, Duration now);

// The same for a job that has just timed out, where less proves a hang.
std::vector<Wait> find_waits_at_timeout(const JobTrace& job, Duration now);

}  // namespace weir::inspect
