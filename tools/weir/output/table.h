// Formats rows of text in aligned columns.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

namespace weir {

using Row = std::vector<std::string>;

// Left-aligned columns, each as wide as its widest cell. No row may have more cells than the first.
inline std::string format_table(const std::vector<Row>& rows) {
  const auto width_of = [](const std::string& text) {
    const auto starts_character = [](unsigned char byte) { return (byte & 0xc0) != 0x80; };
    return static_cast<size_t>(std::ranges::count_if(text, starts_character));
  };
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text +=
          row[i] + (i + 1 < row.size() ? std::string(widths[i] - width_of(row[i]) + 2, ' ') : "\n");
    }
  }
  return text;
}

// A blank line and the table, or nothing if the table has only its headings.
inline std::string format_unless_empty(const std::vector<Row>& rows) {
  return rows.size() > 1 ? format_table(rows).insert(0, 1, '\n') : "";
}

// One line of a table with fixed column widths: a left-aligned label, then right-aligned cells.
inline std::string format_fixed_row(const Row& row, size_t label_width, size_t cell_width) {
  std::string text = fmt::format("{:{}}", row.front(), label_width);
  for (size_t i = 1; i < row.size(); ++i) text += fmt::format(" {:>{}}", row[i], cell_width);
  return text + '\n';
}

}  // namespace weir
