// `weir run` and `weir up`. Each returns its exit status.
#pragma once

#include "tools/launcher/options.h"

namespace weir {

int run_job(const LaunchOptions& options);
int keep_fabric_up(const LaunchOptions& options);
int restart_node(const LaunchOptions& options);

}  // namespace weir
