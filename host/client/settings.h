// A communicator's settings: the caller's weir_config, completed from the environment.
#pragma once

#include <string>

#include "common/base/time.h"
#include "common/os/fabric_dir.h"
#include "common/wire/aggregators.h"
#include "host/client/weir.h"

namespace weir {

struct Settings {
  int32_t rank = 0;
  int32_t size = 0;
  std::string job;
  std::string tenant;
  std::string host;
  Path agent_socket;
  Duration timeout{};
  Aggregators aggregators = Aggregators::kAuto;
  Stages stages = Stages::kAuto;
};

// Throws a StatusError that names the remedy.
Settings resolve_settings(const weir_config& config);

// The host of a rank of the launcher's job. `given` may be null.
std::string find_host(const FabricDir& dir, const char* given, int32_t rank);

// Saturates at about 140 years, so that nanoseconds cannot overflow.
Duration from_milliseconds(uint64_t milliseconds);

}  // namespace weir
