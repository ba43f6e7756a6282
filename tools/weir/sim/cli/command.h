// `weir sim`: does the file and terminal I/O for the simulator, which has none of its own.
#pragma once

#include "tools/weir/run/options.h"

namespace weir {

struct SimOptions {
  FabricOptions fabric;
  std::vector<FlowControl> flow_controls;  // none: the file's own
  bool as_json = false;
  Path html;
};

// Returns 0 even if a simulated job fails. Throws an Error if an invariant breaks.
int run_simulator(const SimOptions& options);

}  // namespace weir
