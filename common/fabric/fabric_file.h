// The fabric file's text, in and out. docs/fabric.md describes the format.
#pragma once

#include <string>
#include <string_view>

#include "common/fabric/fabric.h"

namespace weir {

inline constexpr int64_t kFabricVersion = 1;

// Throws an Error that starts with "file:line: ".
Fabric parse_fabric(std::string_view text, const std::string& file_name);

// Text that parses back to the same fabric.
std::string format_fabric(const Fabric& fabric);

// A size that a pool may have. Throws an Error otherwise.
uint64_t parse_pool_size(std::string_view text);

// The mean length of a run of losses. Throws an Error if it is none.
double parse_burst(std::string_view text);

}  // namespace weir
