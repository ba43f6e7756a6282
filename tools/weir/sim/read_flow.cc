// Reads a scenario's [[flow]].
#include <algorithm>

#include "common/base/units.h"
#include "common/fabric/name_range.h"
#include "tools/weir/sim/sections.h"

namespace weir::sim {
namespace {

constexpr auto kClassNames = std::to_array<std::string_view>({"lossy", "lossless"});
constexpr size_t kMostFlows = 8192;

void add_flow(const TomlSection& section, const Flow& flow, ScenarioFile& file) {
  if (flow.from == flow.to) {
    section.fail("to", fmt::format("a flow cannot lead from '{}' to itself", flow.from));
  }
  if (std::ranges::count(file.flows, flow.name, &Flow::name) > 0) {
    section.fail("name", fmt::format("two flows are named '{}'; give each a `name`", flow.name));
  }
  if (file.flows.size() == kMostFlows) {
    section.fail("from", fmt::format("a scenario has at most {} flows", kMostFlows));
  }
  file.flows.push_back(flow);
}

}  // namespace

void read_flows(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"name", "from", "to", "rate", "class", "start", "stop"});
  const auto sources = read_hosts(section, "from", file.fabric);
  const auto sinks = read_hosts(section, "to", file.fabric);
  const auto pairs = section.blame("to", [&] { return pair_names(sources, sinks); });
  const auto [start, stop] = read_period(section);
  if (!stop && file.jobs.empty()) section.fail("stop", "with no [[job]], a flow needs a `stop`");

  Flow flow{.start = start, .stop = stop};
  section.require("rate");
  section.read("rate", flow.bits_per_second, parse_rate);
  section.read_choice("class", flow.is_lossless, kClassNames);
  const std::string name = section.has("name") ? read_name(section, "name", "") : "";
  for (const auto& [from, to] : pairs) {
    flow.from = from;
    flow.to = to;
    flow.name = name;
    if (name.empty() || pairs.size() > 1) {
      flow.name += fmt::format("{}{}>{}", name.empty() ? "" : " ", from, to);
    }
    add_flow(section, flow, file);
  }
}

}  // namespace weir::sim
