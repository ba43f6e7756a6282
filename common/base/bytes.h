// Views of bytes, and unaligned access to the integers in them.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace weir {

static_assert(std::endian::native == std::endian::little, "payloads travel little-endian");

inline constexpr size_t kCacheLineBytes = 64;

using Bytes = std::span<uint8_t>;
using ConstBytes = std::span<const uint8_t>;

template <class T>
T load(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(uint8_t* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <std::unsigned_integral T>
constexpr T swap_bytes(T value) {
  if constexpr (sizeof(T) == 1) return value;
  if constexpr (sizeof(T) == 2) return __builtin_bswap16(value);
  if constexpr (sizeof(T) == 4) return __builtin_bswap32(value);
  if constexpr (sizeof(T) == 8) return __builtin_bswap64(value);
}

template <std::unsigned_integral T>
T load_be(const uint8_t* from) {
  return swap_bytes(load<T>(from));
}

template <std::unsigned_integral T>
void store_be(uint8_t* to, T value) {
  store(to, swap_bytes(value));
}

inline ConstBytes bytes_in(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Unlike memcpy, this accepts the null pointer of an empty view.
inline void copy_bytes(uint8_t* to, ConstBytes from) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) {
  return (value + step - 1) / step * step;
}

}  // namespace weir
