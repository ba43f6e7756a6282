// The `weir` command's subcommands. Each registers its options with CLI11, and returns a closure
// that owns their values and runs the subcommand.
#pragma once

#include <functional>
#include <vector>

#include "common/daemon/arguments.h"

namespace weir {

struct Subcommand {
  const CLI::App* app = nullptr;
  // Returns the exit status.
  std::function<int()> run;
};

// `command` is what `weir run` is to run.
std::vector<Subcommand> add_fabric_commands(CLI::App& app, std::vector<std::string> command);
Subcommand add_bench_command(CLI::App& app);
std::vector<Subcommand> add_debug_commands(CLI::App& app);

}  // namespace weir
