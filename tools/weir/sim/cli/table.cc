#include <fmt/format.h>

#include <algorithm>

#include "tools/weir/sim/cli/report.h"

namespace weir::sim {
namespace {

constexpr size_t kCellWidth = 14;

}  // namespace

std::string direction_of(const Fabric& fabric, Attachment from) {
  const auto& ends = fabric.links[from.link].ends;
  const auto is_parallel = [&](const Link& link) {
    return std::ranges::is_permutation(link.ends, ends);
  };
  std::string text = fmt::format("{} to {}", ends[from.side], ends[1 - from.side]);
  if (std::ranges::count_if(fabric.links, is_parallel) == 1) return text;
  return fmt::format("{} #{}", text,
                     std::ranges::count_if(std::span(fabric.links).first(from.link), is_parallel));
}

std::string format_table(const Report& report) {
  const std::vector<Section> sections = tabulate(report);
  size_t width = 0;
  for (const Section& section : sections) {
    for (const Row& row : section.rows) width = std::max(width, row.label.size());
  }
  std::string text = fmt::format("Simulated, not measured: {}, seed {}\n\n{:{}}", report.file_name,
                                 report.file.fabric.seed, "flow control", width + 2);
  for (const Run& run : report.runs)
    text += fmt::format("{:>{}}", setting_of(run.fabric), kCellWidth);
  text += '\n';
  for (const Section& section : sections) {
    text += fmt::format("\n{}\n", section.title);
    for (const Row& row : section.rows) {
      text += fmt::format("  {:{}}", row.label, width);
      for (const std::string& cell : row.cells)
        text += fmt::format(" {:>{}}", cell, kCellWidth - 1);
      text += '\n';
    }
    for (const std::string& failure : section.failures) text += fmt::format("  {}\n", failure);
  }
  return text;
}

}  // namespace weir::sim
