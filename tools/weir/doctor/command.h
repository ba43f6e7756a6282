// `weir doctor`: whether this machine is ready for a node or a device. It changes nothing.
#pragma once

#include <vector>

#include "common/os/files.h"

namespace weir::doctor {

struct DoctorOptions {
  Path fabric_file;
  std::string node;
  std::vector<std::string> devices;
  Path root = "/";
  bool as_json = false;
};

// Returns 1 if something stops the node or a device that was named, and else 0.
int examine(const DoctorOptions& options);

}  // namespace weir::doctor
