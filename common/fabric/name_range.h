// Many names in few words, as in Slurm: "h[0-3,8]" is h0 to h3 and h8, and "h[08-10]" keeps zeros.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

inline constexpr size_t kMaxFabricNodes = 8192;

// A name with no brackets stands for itself. Throws an Error for a bad range.
std::vector<std::string> expand_names(std::string_view pattern);

// Deals the longer list out to the shorter in equal runs: four hosts and two switches give each
// switch two hosts. Throws an Error if they do not divide.
std::vector<std::array<std::string, 2>> pair_names(const std::vector<std::string>& left,
                                                   const std::vector<std::string>& right);

}  // namespace weir
