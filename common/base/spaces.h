// Unicode spaces (no-break, zero-width, ideographic) that pasted text often has in place of ' '.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace weir {

inline constexpr auto kOddSpaces = std::to_array<std::string_view>(
    {"\u00a0", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff"});

inline bool has_odd_space(std::string_view text) {
  return std::ranges::any_of(kOddSpaces, [&](std::string_view space) {
    return text.find(space) != std::string_view::npos;
  });
}

}  // namespace weir
