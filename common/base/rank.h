// Rank numbers, sets of them, and their text in error messages.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace weir {

using Rank = uint16_t;

// A set of ranks, sorted in ascending order.
using Ranks = std::vector<Rank>;

inline constexpr unsigned kMaxRanks = 4096;

void add_ranks(Ranks& ranks, const Ranks& more);
inline bool has_rank(const Ranks& ranks, Rank rank) {
  return std::ranges::binary_search(ranks, rank);
}

// The ranks below `end` that pass the test.
Ranks ranks_where(uint16_t end, const auto& test) {
  Ranks ranks;
  for (Rank rank = 0; rank < end; ++rank) {
    if (test(rank)) ranks.push_back(rank);
  }
  return ranks;
}
inline Ranks all_ranks(uint16_t end) {
  return ranks_where(end, [](Rank) { return true; });
}

// Groups the ranks that have one host, in the order of their lowest ranks. `hosts` is by rank.
template <class Host>
std::vector<Ranks> group_by_host(const std::vector<Host>& hosts) {
  std::vector<Ranks> groups;
  std::map<Host, size_t> indexes;
  for (size_t rank = 0; rank < hosts.size(); ++rank) {
    const size_t index = indexes.try_emplace(hosts[rank], groups.size()).first->second;
    groups.resize(indexes.size());
    groups[index].push_back(static_cast<Rank>(rank));
  }
  return groups;
}

// "rank 3" or "ranks 0-2, 5", from ranks in rising order.
std::string describe_ranks(std::span<const Rank> ranks);

}  // namespace weir
