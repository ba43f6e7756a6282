// Counts this process's calls to the C allocator, which operator new and OpenSSL use too.
#pragma once

#include <cstdint>

namespace weir {

uint64_t allocations_so_far();

uint64_t allocations_in(const auto& action) {
  const uint64_t before = allocations_so_far();
  action();
  return allocations_so_far() - before;
}

}  // namespace weir
