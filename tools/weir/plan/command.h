// `weir plan`: what the planner makes of a file's jobs, if they all ran at once.
#pragma once

#include "tools/weir/run/options.h"

namespace weir {

struct PlanOptions {
  FabricOptions fabric;
  bool as_json = false;
  bool as_dot = false;
};

// A job that gets no plan is a result like any other.
int show_plan(const PlanOptions& options);

}  // namespace weir
