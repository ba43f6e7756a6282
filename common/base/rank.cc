#include "common/base/rank.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace weir {

void add_ranks(Ranks& ranks, const Ranks& more) {
  Ranks all;
  all.reserve(ranks.size() + more.size());
  std::ranges::set_union(ranks, more, std::back_inserter(all));
  ranks = std::move(all);
}

std::string describe_ranks(std::span<const Rank> ranks) {
  if (ranks.empty()) return "no rank";
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t first = 0; first < ranks.size();) {
    size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace weir
