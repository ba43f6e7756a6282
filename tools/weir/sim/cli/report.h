// A scenario's runs, and the forms in which users get them.
#pragma once

#include "tools/weir/sim/summary.h"

namespace weir::sim {

struct Report {
  std::string file_name;
  ScenarioFile file;
  std::vector<Run> runs;
};

// The table, as both the terminal and the page show it.
struct Row {
  std::string label;
  std::vector<std::string> cells;  // one for each run
};

struct Section {
  std::string title;
  std::vector<Row> rows;
  std::vector<std::string> failures;
};

std::vector<Section> tabulate(const Report& report);

std::string format_table(const Report& report);
std::string format_json(const Report& report);
std::string format_html(const Report& report);

std::string direction_of(const Fabric& fabric, Attachment from);

inline std::string_view setting_of(const Fabric& fabric) {
  return kFlowControlNames[static_cast<size_t>(fabric.flow_control)];
}

}  // namespace weir::sim
