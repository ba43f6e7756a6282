// A plain scalar reference for each op, against which tests check the kernels and whole runs.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "common/kernels/elements.h"

namespace weir {

template <std::integral V>
V reference_combine(Op op, V a, V b) {
  const uint64_t x = static_cast<std::make_unsigned_t<V>>(a);
  const uint64_t y = static_cast<std::make_unsigned_t<V>>(b);
  switch (op) {
    case Op::kMin:
      return a < b ? a : b;
    case Op::kMax:
      return a > b ? a : b;
    case Op::kAnd:
      return static_cast<V>(x & y);
    case Op::kOr:
      return static_cast<V>(x | y);
    case Op::kXor:
      return static_cast<V>(x ^ y);
    case Op::kProd:
      return static_cast<V>(x * y);
    default:
      return static_cast<V>(x + y);
  }
}

template <std::floating_point V>
V reference_combine(Op op, V a, V b) {
  if (op == Op::kProd) return a * b;
  if (op != Op::kMin && op != Op::kMax) return a + b;
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<V>::quiet_NaN();
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  return a_is_less == (op == Op::kMin) ? a : b;
}

// Combines `value_of(rank)` in rank order.
template <class ValueOf>
auto reference_reduce(Op op, uint32_t ranks, ValueOf value_of) {
  using V = decltype(value_of(0U));
  if constexpr (std::is_integral_v<V>) {
    if (op == Op::kAvg) {
      __int128_t sum = 0;
      sum += value_of(0U);
      for (uint32_t rank = 1; rank < ranks; ++rank) sum += value_of(rank);
      return static_cast<V>(sum / ranks);
    }
  }
  V total = value_of(0U);
  for (uint32_t rank = 1; rank < ranks; ++rank)
    total = reference_combine(op, total, value_of(rank));
  if constexpr (!std::is_integral_v<V>) {
    if (op == Op::kAvg) total /= static_cast<V>(ranks);
  }
  return total;
}

}  // namespace weir
