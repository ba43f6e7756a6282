// Who waits for whom in a job that has stopped moving.
#pragma once

#include "tools/inspect/job_trace.h"

namespace weir::inspect {

// Any capture that stops in mid-flow leaves chunks open, but not for this long.
inline constexpr Duration kLeastHang = std::chrono::seconds(1);
// A job that timed out has a hang or is just slow, which less time can tell apart.
inline constexpr Duration kLeastHangAtTimeout = std::chrono::milliseconds(100);

// Those nearest to the cause. Empty unless the job has stood still for `patience`.
std::vector<Wait> find_waits(const JobTrace& job, Duration now, Duration patience);

// For each of the lane's aggregators, what its oldest open chunk waits for.
std::vector<Wait> waits_on_lane(const EpochTrace& epoch, uint16_t number);

}  // namespace weir::inspect
