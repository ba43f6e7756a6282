// `weir inspect`: reads a capture, and reports its jobs, its counters and the cause of any hang.
#pragma once

#include <vector>

#include "common/os/files.h"

namespace weir {

struct InspectOptions {
  Path capture;
  std::vector<Path> keys;
  std::string tenant;
  std::optional<uint16_t> udp_port;
  bool as_json = false;
};

// Returns the exit status.
int inspect_capture(const InspectOptions& options);

}  // namespace weir
