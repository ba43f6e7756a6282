// `weir replay`: recomputes what a switch sent from what it received, and reports any difference.
#pragma once

#include <vector>

#include "common/os/files.h"

namespace weir {

struct ReplayOptions {
  Path capture;
  std::vector<Path> keys;
  Path out;
  std::optional<uint64_t> stop;
  // For --follow: the chunk, its lane and its epoch.
  std::optional<uint32_t> chunk;
  uint16_t lane = 0;
  std::optional<uint32_t> epoch;
  bool as_json = false;
};

// Returns the exit status.
int replay_capture(const ReplayOptions& options);

}  // namespace weir
