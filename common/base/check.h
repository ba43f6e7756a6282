// Broken invariants stop the process, in release builds too. Never used on outside input.
#pragma once

#include <source_location>

namespace weir {

[[noreturn]] void stop_on_broken_invariant(const char* invariant, std::source_location where);

inline void check(bool holds, const char* invariant,
                  std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    stop_on_broken_invariant(invariant, where);
  }
}

}  // namespace weir
