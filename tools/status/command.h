// `weir status`
#pragma once

#include "common/os/fabric_dir.h"

namespace weir {

int show_status(const FabricDir& dir, bool as_json);

}  // namespace weir
