// The rule for names that users choose: nodes, tenants and jobs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace weir {

inline constexpr size_t kMaxNameBytes = 128;
inline constexpr std::string_view kDefaultTenant = "default";

// Control characters are refused because names are printed on terminals.
inline bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::none_of(name, [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; });
}

}  // namespace weir
