// `check` aborts the process on a broken invariant, in release builds too. Never use it to validate
// outside input.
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
