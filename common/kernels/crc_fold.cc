// CRC-32 by folding: a block times x^distance, modulo the polynomial, can be added to the block
// that lies that distance later without changing the CRC. So the message shrinks to 128 bits.
//
// Compiled once per vector width, with that width's instructions. It must instantiate no inline
// function from a header: the linker could pick that copy for a CPU that lacks them.
#include "common/kernels/crc_fold.h"

#include <immintrin.h>

#include <cstring>

namespace weir {
namespace {

#if defined(__AVX512F__)
using Vector = __m512i;
#elif defined(__AVX2__)
using Vector = __m256i;
#else
using Vector = __m128i;
#endif

constexpr int kBits = sizeof(Vector) * 8;
constexpr size_t kWordBytes = 4;
constexpr size_t kBlockBytes = 16;
constexpr size_t kStreams = 4;  // independent folds hide the multiplier's latency
constexpr size_t kStrideBytes = kStreams * sizeof(Vector);
constexpr size_t kLineBytes = 64;
constexpr size_t kPrefetchBytes = 2048;

// x^power modulo the polynomial, bit-reflected, and shifted as a reflected product needs.
consteval int64_t reflected_power(int power) {
  uint32_t value = 0x80000000;
  for (int i = 0; i < power; ++i) value = (value >> 1) ^ ((value & 1) != 0 ? 0xedb88320 : 0);
  return int64_t{value} << 1;
}

template <int kDistanceBits, class V>
V fold(V earlier, V later) {
  constexpr int64_t kLow = reflected_power(kDistanceBits + 32);
  constexpr int64_t kHigh = reflected_power(kDistanceBits - 32);
  if constexpr (sizeof(V) == 64) {
    const V by{kLow, kHigh, kLow, kHigh, kLow, kHigh, kLow, kHigh};
    return _mm512_clmulepi64_epi128(earlier, by, 0) ^ _mm512_clmulepi64_epi128(earlier, by, 0x11) ^
           later;
  } else if constexpr (sizeof(V) == 32) {
    const V by{kLow, kHigh, kLow, kHigh};
    return _mm256_clmulepi64_epi128(earlier, by, 0) ^ _mm256_clmulepi64_epi128(earlier, by, 0x11) ^
           later;
  } else {
    const V by{kLow, kHigh};
    return _mm_clmulepi64_si128(earlier, by, 0) ^ _mm_clmulepi64_si128(earlier, by, 0x11) ^ later;
  }
}

// Reads each byte of the message once, and copies it if asked to.
template <bool kCopy>
struct Reader {
  const uint8_t* data;
  size_t left;
  uint8_t* copy;

  // A copy's source is a tensor, whose next chunk is wanted next. But another CPU may be writing
  // just past a frame, so there prefetching stops this far from the end.
  static constexpr size_t kUnprefetchedBytes = kCopy ? 0 : kPrefetchBytes;

  void take(void* to, size_t size) {
    std::memcpy(to, data, size);
    if constexpr (kCopy) {
      std::memcpy(copy, to, size);
      copy += size;
    }
    data += size;
    left -= size;
  }

  // The hardware prefetcher stops at page boundaries.
  void prefetch() const {
    for (size_t at = 0; at < kStrideBytes; at += kLineBytes)
      __builtin_prefetch(data + kPrefetchBytes + at);
  }

  template <class V>
  V next() {
    V value;
    take(&value, sizeof value);
    return value;
  }
};

// Reads floats, and leaves in their place their sums with others.
struct AddingReader {
  uint8_t* data;
  size_t left;
  const uint8_t* addend;

  static constexpr size_t kUnprefetchedBytes = 0;
  void prefetch() const {}

  template <class V>
  V next() {
    using Floats [[gnu::vector_size(sizeof(V))]] = float;
    Floats own;
    Floats sum;
    std::memcpy(&own, data, sizeof own);
    std::memcpy(&sum, addend, sizeof sum);
    sum += own;
    std::memcpy(data, &sum, sizeof sum);
    *this = {data + sizeof own, left - sizeof own, addend + sizeof own};
    return __builtin_bit_cast(V, own);
  }
};

// This and `fold_rest` must be inlined: as a call, the latter made small frames three times slower.
template <class AnyReader>
[[gnu::always_inline]] inline __m128i fold_strides(AnyReader& reader, __m128i carry) {
  Vector a = reader.template next<Vector>() ^ Vector { carry[0], carry[1] };
  Vector b = reader.template next<Vector>();
  Vector c = reader.template next<Vector>();
  Vector d = reader.template next<Vector>();
  const auto fold_stride = [&] {
    a = fold<kStreams * kBits>(a, reader.template next<Vector>());
    b = fold<kStreams * kBits>(b, reader.template next<Vector>());
    c = fold<kStreams * kBits>(c, reader.template next<Vector>());
    d = fold<kStreams * kBits>(d, reader.template next<Vector>());
  };
  for (; reader.left >= AnyReader::kUnprefetchedBytes + kStrideBytes; fold_stride())
    reader.prefetch();
  while (reader.left >= kStrideBytes) fold_stride();
  const Vector all = fold<2 * kBits>(fold<kBits>(a, b), fold<kBits>(c, d));
  __m128i block{all[0], all[1]};
  for (int lane = 2; lane < kBits / 64; lane += 2) {
    block = fold<128>(block, __m128i{all[lane], all[lane + 1]});
  }
  return block;
}

// Folds in the last 1 to 15 bytes. Leading zeros do not change a remainder, so `block` and the tail
// are padded in front to two blocks. The second is the message's last 16 bytes, read from the copy
// if there is one.
template <bool kCopy>
[[gnu::always_inline]] inline __m128i fold_tail(Reader<kCopy>& reader, __m128i block) {
  const size_t left = reader.left;
  if constexpr (kCopy) std::memcpy(reader.copy, reader.data, left);
  __m128i end;
  std::memcpy(&end, (kCopy ? reader.copy : reader.data) + left - kBlockBytes, kBlockBytes);
  // In a shuffle, a negative index selects zero.
  const __m128i places = _mm_add_epi8(__m128i{0x0706050403020100, 0x0f0e0d0c0b0a0908},
                                      _mm_set1_epi8(static_cast<char>(left - kBlockBytes)));
  const __m128i rest = _mm_shuffle_epi8(block, places ^ _mm_set1_epi8(-128));
  return fold<128>(_mm_shuffle_epi8(block, places), _mm_blendv_epi8(end, rest, places));
}

// From 64 bits to the 32-bit remainder, by Barrett's method.
uint32_t remainder_of(__m128i block) {
  const __m128i low_word{0xffffffff, 0};
  const __m128i polynomial_and_inverse{0x1db710641, 0x1f7011641};
  const __m128i quotient = _mm_clmulepi64_si128(block & low_word, polynomial_and_inverse, 0x10);
  block ^= _mm_clmulepi64_si128(quotient & low_word, polynomial_and_inverse, 0);
  return static_cast<uint32_t>(_mm_extract_epi32(block, 1));
}

__m128i product_of(uint32_t one, uint32_t other) {
  return _mm_clmulepi64_si128(__m128i{one}, __m128i{int64_t{other} << 1}, 0);
}

// The fast path for fewer than four bytes, such as the pad before a frame's ICRC.
uint32_t extend_by_pad(uint32_t crc, const uint8_t* data, size_t size) {
  uint64_t state = ~crc;
  for (size_t at = 0; at < size; ++at) state ^= uint64_t{data[at]} << (8 * at);
  return ~remainder_of(__m128i{static_cast<int64_t>(state << (8 * (kWordBytes - size)))});
}

// Reduces 128 bits to 96, to 64, and then to the 32-bit remainder.
uint32_t reduce(__m128i block) {
  const __m128i low_word{0xffffffff, 0};
  const __m128i powers{reflected_power(96), reflected_power(64)};
  block = _mm_clmulepi64_si128(block, powers, 0) ^ _mm_srli_si128(block, 8);
  return remainder_of(_mm_clmulepi64_si128(block & low_word, powers, 0x10) ^
                      _mm_srli_si128(block, 4));
}

template <bool kCopy>
[[gnu::always_inline]] inline uint32_t fold_rest(Reader<kCopy>& reader, __m128i block) {
  while (reader.left >= kBlockBytes) block = fold<128>(block, reader.template next<__m128i>());
  if (reader.left > 0) block = fold_tail(reader, block);
  return ~reduce(block);
}

template <bool kCopy>
uint32_t fold_all(Reader<kCopy> reader, uint32_t crc) {
  const __m128i state{~crc};
  return fold_rest(reader, reader.left >= kStrideBytes ? fold_strides(reader, state)
                                                       : reader.template next<__m128i>() ^ state);
}

}  // namespace

template <int kVectorBits>
uint32_t fold_crc(uint32_t crc, const uint8_t* data, size_t size, uint8_t* copy) {
  if (size < kWordBytes && copy == nullptr) return extend_by_pad(crc, data, size);
  if (size < kBlockBytes) return extend_crc_portably(crc, data, size, copy);
  return copy != nullptr ? fold_all(Reader<true>{data, size, copy}, crc)
                         : fold_all(Reader<false>{data, size, nullptr}, crc);
}

template <int kVectorBits>
uint32_t fold_masked_crc(uint32_t crc, const uint8_t* data, size_t size, const uint8_t* mask) {
  Reader<false> reader{data, size, nullptr};
  Reader<false> ones{mask, 3 * kBlockBytes, nullptr};
  const auto next = [&] { return reader.next<__m128i>() | ones.next<__m128i>(); };
  const __m128i first = next() ^ __m128i { ~crc };
  const __m128i second = next();
  const __m128i block = fold<256>(first, fold<128>(second, next()));
  return fold_rest(reader, reader.left >= kStrideBytes
                               ? fold_strides(reader, fold<128>(block, __m128i{}))
                               : block);
}

template <int kVectorBits>
uint32_t fold_crc_adding(uint32_t crc, uint8_t* floats, size_t size, const uint8_t* addend) {
  AddingReader reader{floats, size, addend};
  const __m128i state{~crc};
  __m128i block =
      size >= kStrideBytes ? fold_strides(reader, state) : reader.next<__m128i>() ^ state;
  while (reader.left >= kBlockBytes) block = fold<128>(block, reader.next<__m128i>());
  Reader<false> tail{reader.data, reader.left, nullptr};
  return ~reduce(tail.left > 0 ? fold_tail(tail, block) : block);
}

template <int kVectorBits>
uint32_t multiply_remainders(uint32_t one, uint32_t other) {
  return remainder_of(product_of(one, other));
}

template <int kVectorBits>
uint32_t add_products(uint32_t one, uint32_t its_factor, uint32_t other, uint32_t other_factor) {
  return remainder_of(product_of(one, its_factor) ^ product_of(other, other_factor));
}

template uint32_t fold_crc_adding<kBits>(uint32_t, uint8_t*, size_t, const uint8_t*);
template uint32_t add_products<kBits>(uint32_t, uint32_t, uint32_t, uint32_t);
template uint32_t fold_masked_crc<kBits>(uint32_t, const uint8_t*, size_t, const uint8_t*);
template uint32_t multiply_remainders<kBits>(uint32_t, uint32_t);
template uint32_t fold_crc<kBits>(uint32_t, const uint8_t*, size_t, uint8_t*);

}  // namespace weir
