// Copies with non-temporal stores, which do not first read the lines that they overwrite. That pays
// only where those lines are not in the cache, and will not be needed soon.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>

#include "common/base/bytes.h"

namespace weir {

// Other threads are sure to see the bytes only after `finish_copies_past_cache`.
inline void copy_past_cache(uint8_t* to, ConstBytes from) {
  size_t at = 0;
#ifdef __x86_64__
  constexpr size_t kPrefetchBytes = 2048;
  at = std::min(from.size(), -reinterpret_cast<uintptr_t>(to) % kCacheLineBytes);
  copy_bytes(to, from.first(at));
  for (; at + kCacheLineBytes <= from.size(); at += kCacheLineBytes) {
    __builtin_prefetch(from.data() + at + kPrefetchBytes);
    for (size_t part = at; part < at + kCacheLineBytes; part += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + part),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[part])));
  }
#endif
  copy_bytes(to + at, from.subspan(at));
}

inline void finish_copies_past_cache() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace weir
