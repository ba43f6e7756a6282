// Text in aligned columns.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace weir {

using Row = std::vector<std::string>;

inline size_t width_of(const std::string& text) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

inline std::string format_table(const std::vector<Row>& rows) {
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

}  // namespace weir
