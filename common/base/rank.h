// Rank numbers, sets of them, and their text in error messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace weir {

using Rank = uint16_t;

// A set of ranks, sorted in ascending order.
using Ranks = std::vector<Rank>;

inline constexpr unsigned kMaxRanks = 4096;

void add_ranks(Ranks& ranks, const Ranks& more);

// "rank 3" or "ranks 0-2, 5", from ranks in rising order.
std::string describe_ranks(std::span<const Rank> ranks);

}  // namespace weir
