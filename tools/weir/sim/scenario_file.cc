#include "tools/weir/sim/scenario_file.h"

#include "common/fabric/fabric_file.h"
#include "tools/weir/sim/sections.h"

namespace weir::sim {
namespace {

// The file does not say how an outside network queues, marks and pauses, which decides the results.
void refuse_ordinary_network(const TomlSection& root) {
  for (const TomlSection& link : root.sections("link")) {
    if (link.texts("ends").size() == 2) continue;
    link.fail("ends",
              "a link with one end leads into a network that the simulator knows nothing of; "
              "describe that as a [[switch]] with pool = \"0B\", and end the link there");
  }
}

void read_default_job(const std::string& file_name, ScenarioFile& file) {
  const toml::table no_keys;
  read_job({no_keys, file_name, "[[job]]"}, file);
}

}  // namespace

ScenarioFile parse_jobs(std::string_view text, const std::string& file_name) {
  ScenarioFile file{parse_fabric(text, file_name)};
  const toml::table table = parse_toml(text, file_name);
  const TomlSection root(table, file_name, "the top level");
  for (const TomlSection& section : root.sections("job")) read_job(section, file);
  if (file.jobs.empty()) read_default_job(file_name, file);
  return file;
}

ScenarioFile parse_scenario(std::string_view text, const std::string& file_name) {
  ScenarioFile file{parse_fabric(text, file_name)};
  const toml::table table = parse_toml(text, file_name);
  const TomlSection root(table, file_name, "the top level");
  refuse_ordinary_network(root);
  for (const TomlSection& section : root.sections("job")) read_job(section, file);
  if (file.jobs.empty() && root.sections("flow").empty()) read_default_job(file_name, file);
  for (const TomlSection& section : root.sections("flow")) read_flows(section, file);
  for (const TomlSection& section : root.sections("fault")) read_fault(section, file);
  return file;
}

}  // namespace weir::sim
