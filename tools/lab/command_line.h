// How the lab's programs read their arguments and report an error.
#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

namespace weir::lab {

// Returns the exit status: 2 for bad arguments, and 1 if `run` throws.
int run_command(CLI::App& app, int argc, char** argv, const auto& run) {
  try {
    app.parse(argc, argv);
    run();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", app.get_name(), error.what());
    return 1;
  }
}

template <class Value>
CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<Value>& values,
                      const std::string& help) {
  return app.add_option(name, values, help)->delimiter(',')->capture_default_str();
}

}  // namespace weir::lab
