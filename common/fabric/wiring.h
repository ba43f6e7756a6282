// The rules for a fabric's links. Hosts forward nothing, so each must reach the first switch
// through switches or, if there is none, reach every other host directly.
#pragma once

#include <optional>
#include <string>

#include "common/fabric/fabric.h"

namespace weir {

struct WiringFault {
  std::string node;
  std::string text;
};

std::optional<WiringFault> find_wiring_fault(const Fabric& fabric);

}  // namespace weir
