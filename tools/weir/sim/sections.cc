#include "tools/weir/sim/sections.h"

#include <set>

#include "common/base/units.h"
#include "common/fabric/node_names.h"

namespace weir::sim {

Duration parse_time(std::string_view text) {
  const Duration time = parse_duration(text);
  if (time > std::chrono::hours(24)) {
    throw Error("'{}' is above the limit of 24h; a number without a unit is seconds", text);
  }
  return time;
}

Period read_period(const TomlSection& section) {
  Period period;
  section.read("start", period.start, parse_time);
  section.read("stop", period.stop, parse_time);
  if (period.stop && *period.stop <= period.start) {
    section.fail("stop", "`stop` must be after `start`; both count from the start of the run");
  }
  return period;
}

std::string read_name(const TomlSection& section, std::string_view key, std::string fallback) {
  std::string name = section.text(key).value_or(std::move(fallback));
  if (is_valid_name(name)) return name;
  section.fail(key, fmt::format("`{}` must have 1 to {} bytes, and no control characters", key,
                                kMaxNameBytes));
}

std::vector<std::string> read_nodes(const TomlSection& section, std::string_view key,
                                    const Fabric& fabric) {
  section.require(key);
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string& pattern : section.text_or_texts(key)) {
    for (const std::string& name : find_nodes(section, key, pattern, fabric)) {
      if (!seen.insert(name).second) {
        section.fail(key, fmt::format("`{}` names '{}' twice", key, name));
      }
      names.push_back(name);
    }
  }
  return names;
}

std::vector<std::string> read_hosts(const TomlSection& section, std::string_view key,
                                    const Fabric& fabric) {
  std::vector<std::string> names = read_nodes(section, key, fabric);
  for (const std::string& name : names) {
    if (fabric.find_host(name) != nullptr) continue;
    section.fail(key, fmt::format("`{}` takes hosts, but '{}' is a switch", key, name));
  }
  return names;
}

}  // namespace weir::sim
