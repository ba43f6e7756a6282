// How the lab's programs read their arguments and report an error.
#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "tools/lab/load.h"

namespace weir::lab {

// Returns the exit status: 2 for bad arguments.
int run_command(CLI::App& app, int argc, char** argv, const auto& run) {
  try {
    app.parse(argc, argv);
    run();
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
}

// Returns the exit status: 1 if `run` throws.
inline int report_errors(const char* program, int (*run)(int, char**), int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", program, error.what());
    return 1;
  }
}

void add_number(CLI::App& app, const std::string& name, auto& value, int least, int most,
                const std::string& help) {
  app.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
}

template <class Value>
CLI::Option* add_list(CLI::App& app, const std::string& name, std::vector<Value>& values,
                      const std::string& help) {
  return app.add_option(name, values, help)->delimiter(',')->capture_default_str();
}

inline void add_payloads(CLI::App& app, std::vector<size_t>& payloads, const std::string& help) {
  const auto to_bytes = [](const std::string& text) {
    try {
      return std::to_string(parse_payload(text));
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
  };
  add_list(app, "--payload", payloads, help)->transform(to_bytes)->type_name("SIZE");
}

}  // namespace weir::lab
