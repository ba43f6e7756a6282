// The link states in a node's status. It must follow snapshot_node, which lists the ports.
#pragma once

#include "common/daemon/status_server.h"
#include "common/transport/link_monitor.h"

namespace weir {

StatusWriter snapshot_links(const LinkMonitor& links);

}  // namespace weir
