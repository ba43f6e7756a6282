// Works out who waits for whom in a stalled job.
#pragma once

#include "tools/weir/inspect/job_trace.h"

namespace weir::inspect {

// The waits nearest to the cause. Empty unless the job has made no progress for a second.
std::vector<Wait> find_waits(const JobTrace& job, Duration now);

// The same for a job that has just timed out, where a shorter stall counts as a hang.
std::vector<Wait> find_waits_at_timeout(const JobTrace& job, Duration now);

}  // namespace weir::inspect
