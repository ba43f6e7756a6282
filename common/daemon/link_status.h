// What a node's status says of its links. It follows the part that lists the ports.
#pragma once

#include "common/daemon/status_server.h"
#include "common/transport/link_monitor.h"

namespace weir {

StatusWriter snapshot_links(const LinkMonitor& links);

}  // namespace weir
