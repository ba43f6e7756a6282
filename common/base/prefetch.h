// Software prefetch of a range of bytes.
#pragma once

#include "common/base/bytes.h"

namespace weir {

enum class Cache { kSecondLevel = 2, kFirstLevel = 3 };

// Always inlined, since GCC drops the calls of a function that only prefetches.
template <Cache kInto = Cache::kFirstLevel>
[[gnu::always_inline]] inline void prefetch(const void* start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kCacheLineBytes)
    __builtin_prefetch(static_cast<const uint8_t*>(start) + at, 0, static_cast<int>(kInto));
}

}  // namespace weir
