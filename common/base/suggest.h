// Suggests a correction for a mistyped key, name or option.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weir {

// " Did you mean 'pool'?", or nothing if no candidate is close.
std::string suggest(std::string_view mistyped, std::span<const std::string> candidates);

}  // namespace weir
