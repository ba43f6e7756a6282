// The readers of a scenario's sections. Each adds to a file that has its fabric already.
#pragma once

#include "common/fabric/toml_section.h"
#include "tools/weir/sim/scenario_file.h"

namespace weir::sim {

void read_job(const TomlSection& section, ScenarioFile& file);
// After the jobs.
void read_flows(const TomlSection& section, ScenarioFile& file);
void read_fault(const TomlSection& section, ScenarioFile& file);

// What they share.
struct Period {
  Duration start{};
  std::optional<Duration> stop;
};

Duration parse_time(std::string_view text);
Period read_period(const TomlSection& section);
std::string read_name(const TomlSection& section, std::string_view key, std::string fallback);
std::vector<std::string> read_nodes(const TomlSection& section, std::string_view key,
                                    const Fabric& fabric);
std::vector<std::string> read_hosts(const TomlSection& section, std::string_view key,
                                    const Fabric& fabric);

}  // namespace weir::sim
