#include "common/base/suggest.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace weir {
namespace {

constexpr size_t kShortWordBytes = 4;
constexpr size_t kShortestPartBytes = 3;

bool same_but_for_case(char one, char other) { return (one | 0x20) == (other | 0x20); }

// Damerau-Levenshtein distance: an insertion, deletion, substitution or adjacent swap is one edit.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> last = row;
  std::vector<size_t> before_last = row;
  for (size_t i = 0; i < from.size(); ++i) {
    std::swap(before_last, last);
    std::swap(last, row);
    row[0] = i + 1;
    for (size_t j = 0; j < to.size(); ++j) {
      const size_t changed = last[j] + (same_but_for_case(from[i], to[j]) ? 0 : 1);
      row[j + 1] = std::min({changed, last[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && from[i] == to[j - 1] && from[i - 1] == to[j])
        row[j + 1] = std::min(row[j + 1], before_last[j - 1] + 1);
    }
  }
  return row.back();
}

bool is_part_of(std::string_view part, std::string_view whole) {
  return part.size() >= kShortestPartBytes && (whole.starts_with(part) || whole.ends_with(part));
}

}  // namespace

std::string suggest(std::string_view mistyped, std::span<const std::string> candidates) {
  const auto distance = [&](const std::string& word) { return edit_distance(mistyped, word); };
  // Two edits turn a short word into nearly any other.
  const size_t most_edits = mistyped.size() <= kShortWordBytes ? 1 : 2;
  auto meant = std::ranges::min_element(candidates, {}, distance);
  if (meant != candidates.end() && distance(*meant) > most_edits) {
    meant = std::ranges::find_if(candidates, [&](const std::string& word) {
      return is_part_of(word, mistyped) || is_part_of(mistyped, word);
    });
  }
  return meant == candidates.end() ? "" : fmt::format(" Did you mean '{}'?", *meant);
}

}  // namespace weir
