// Parses and writes the fabric file. docs/fabric.md describes the format.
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

// Throws an Error unless the text is a valid size for a pool.
uint64_t parse_pool_size(std::string_view text);

// The mean length of a burst of losses, in frames. Throws an Error if it is out of range.
double parse_burst(std::string_view text);

}  // namespace weir
