// Slurm-style name ranges: "h[0-3,8]" is h0 to h3 and h8, and "h[08-10]" keeps leading zeros.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

inline constexpr size_t kMaxFabricNodes = 8192;

// A name with no brackets stands for itself. Throws an Error for a bad range.
std::vector<std::string> expand_names(std::string_view pattern);

// Pairs each name of the shorter list with an equal run of the longer: four hosts and two switches
// give each switch two hosts. Throws an Error unless one length divides the other.
std::vector<std::array<std::string, 2>> pair_names(const std::vector<std::string>& left,
                                                   const std::vector<std::string>& right);

}  // namespace weir
