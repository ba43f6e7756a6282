// `weir sim`: the files, clock and terminal around the simulator, which has none of its own.
#pragma once

#include "tools/weir/run/options.h"

namespace weir {

struct SimOptions {
  FabricOptions fabric;
  std::vector<FlowControl> flow_controls;  // none: the file's own
  bool as_json = false;
  Path html;
};

// A job that fails is a result like any other. A broken invariant throws an Error.
int run_simulator(const SimOptions& options);

}  // namespace weir
