// The part of a node's status that is about the fabric's links.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/route/link_monitor.h"

namespace weir {

// `status` has its ports already.
void describe_links(nlohmann::json& status, const LinkMonitor& links);

}  // namespace weir
