#include "common/base/copy.h"

namespace weir {
namespace {

// Chunks are copied in order, so prefetching past the end of one brings in the start of the next.
constexpr size_t kPrefetchBytes = 2048;

template <size_t kVectorBytes>
[[gnu::always_inline]] inline void copy_lines(uint8_t* to, ConstBytes from) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = uint8_t;
  size_t at = 0;
  for (; at + kCacheLineBytes <= from.size(); at += kCacheLineBytes) {
    __builtin_prefetch(from.data() + at + kPrefetchBytes);
    __builtin_prefetch(to + at + kPrefetchBytes, 1);
    for (size_t part = at; part < at + kCacheLineBytes; part += kVectorBytes) {
      Vector vector;
      std::memcpy(&vector, &from[part], kVectorBytes);
      std::memcpy(to + part, &vector, kVectorBytes);
    }
  }
  copy_bytes(to + at, from.subspan(at));
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void copy_with_avx2(uint8_t* to, ConstBytes from) {
  copy_lines<32>(to, from);
}
#endif

}  // namespace

void copy_payload(uint8_t* to, ConstBytes from) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return copy_with_avx2(to, from);
#endif
  copy_lines<16>(to, from);
}

}  // namespace weir
