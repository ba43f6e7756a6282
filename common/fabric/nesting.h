// A bound on how deeply a TOML text nests. The parser recurses once for each level.
#pragma once

#include <optional>
#include <string_view>

namespace weir {

inline constexpr unsigned kDeepestNesting = 16;

// The first line on which brackets, or the parts of a dotted key, go deeper than that.
std::optional<size_t> find_deep_nesting(std::string_view text);

}  // namespace weir
