// The subcommands that look into a machine, a fabric that is up, or a capture.
#pragma once

#include <vector>

#include "tools/cli/arguments.h"

namespace weir {

std::vector<Subcommand> add_debug_commands(CLI::App& app);

}  // namespace weir
