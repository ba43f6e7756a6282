// The part of a node's status that is about its pool, and the jobs that it controls.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "common/controller/job_status.h"
#include "common/pool/pool.h"

namespace weir {

void describe_pool(nlohmann::json& status, const Pool& pool, const std::vector<JobStatus>& jobs);

}  // namespace weir
