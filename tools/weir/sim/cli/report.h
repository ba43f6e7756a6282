// A scenario's runs, and the forms in which users get them.
#pragma once

#include "tools/weir/output/table.h"
#include "tools/weir/sim/summary.h"

namespace weir::sim {

struct Report {
  std::string file_name;
  ScenarioFile file;
  std::vector<Run> runs;
};

// One part of the table, which the terminal and the HTML page both show.
struct Section {
  std::string title;
  std::vector<Row> rows;  // a label, then a cell for each run
  std::vector<std::string> failures;
};

std::vector<Section> tabulate(const Report& report);

std::string format_text(const Report& report);
std::string format_json(const Report& report);
std::string format_html(const Report& report);

std::string direction_of(const Fabric& fabric, Attachment from);

inline std::string_view setting_of(const Fabric& fabric) {
  return kFlowControlNames[static_cast<size_t>(fabric.flow_control)];
}

}  // namespace weir::sim
