#include "common/base/check.h"

#include <fmt/core.h>

#include <cstdlib>

namespace weir {

void stop_on_broken_invariant(const char* invariant, std::source_location where) {
  fmt::print(stderr, "weir: {}:{}: broken invariant: {}\n", where.file_name(), where.line(),
             invariant);
  std::abort();
}

}  // namespace weir
