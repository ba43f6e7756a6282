// The SIMD reduction kernels. reduce.cc includes this once per Highway target, hence the odd guard.
#if defined(WEIR_KERNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEIR_KERNELS_INL_H
#undef WEIR_KERNELS_INL_H
#else
#define WEIR_KERNELS_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

#include "common/base/bytes.h"
#include "common/kernels/elements.h"
#include "common/kernels/reduce.h"

HWY_BEFORE_NAMESPACE();
namespace weir::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Without F16C, Highway's own fp16 conversions lose infinities and do not round.
inline constexpr bool kHasF16c = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

// Loads elements of type T as accumulators.
template <class T, class D>
HWY_INLINE auto load_lanes(D d, const uint8_t* from) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    const auto bits = hn::LoadU(hn::Rebind<uint16_t, D>(), reinterpret_cast<const uint16_t*>(from));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (std::is_same_v<T, Float16> && kHasF16c) {
    const hn::Rebind<hwy::float16_t, D> half;
    return hn::PromoteTo(d, hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from)));
  } else if constexpr (std::is_same_v<T, Float16>) {
    float lanes[hn::MaxLanes(D())];
    for (size_t i = 0; i < hn::Lanes(d); ++i) lanes[i] = load<Float16>(from + 2 * i).to_float();
    return hn::LoadU(d, lanes);
  } else {
    return hn::LoadU(d, reinterpret_cast<const T*>(from));
  }
}

template <class D, class V>
HWY_INLINE auto round_to_bfloat16(D /*d*/, V values) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, values);
  const auto upper = hn::ShiftRight<16>(bits);
  const auto rounded = hn::ShiftRight<16>(bits + hn::Set(du, 0x7fff) + (upper & hn::Set(du, 1)));
  const auto quiet_nan = upper | hn::Set(du, 0x40);
  const auto result = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(values)), quiet_nan, rounded);
  return hn::DemoteTo(hn::Rebind<uint16_t, D>(), hn::BitCast(hn::RebindToSigned<D>(), result));
}

// Stores accumulators as elements of type T.
template <class T, class D, class V>
HWY_INLINE void store_lanes(D d, V values, uint8_t* to) {
  if constexpr (std::is_same_v<T, Bfloat16>) {
    hn::StoreU(round_to_bfloat16(d, values), hn::Rebind<uint16_t, D>(),
               reinterpret_cast<uint16_t*>(to));
  } else if constexpr (std::is_same_v<T, Float16> && kHasF16c) {
    const hn::Rebind<hwy::float16_t, D> half;
    hn::StoreU(hn::DemoteTo(half, values), half, reinterpret_cast<hwy::float16_t*>(to));
  } else if constexpr (std::is_same_v<T, Float16>) {
    float lanes[hn::MaxLanes(D())];
    hn::StoreU(values, d, lanes);
    for (size_t i = 0; i < hn::Lanes(d); ++i) store(to + 2 * i, Float16::from(lanes[i]));
  } else {
    hn::StoreU(values, d, reinterpret_cast<T*>(to));
  }
}

// x86's min and max return their second operand for a NaN or for two zeros. This version propagates
// NaN and orders -0 below +0, so the result does not depend on the order of operands.
template <Op kOp, class V>
HWY_INLINE V float_extreme(V a, V b) {
  const auto plain = kOp == Op::kMin ? hn::Min(a, b) : hn::Max(a, b);
  const auto tied = kOp == Op::kMin ? hn::Or(a, b) : hn::And(a, b);
  const auto unordered = hn::Or(hn::IsNaN(a), hn::IsNaN(b));
  return hn::IfThenElse(unordered, a + b, hn::IfThenElse(a == b, tied, plain));
}

template <Op kOp, class T, class V>
HWY_INLINE V apply(V a, V b) {
  if constexpr (kOp == Op::kSum) return a + b;
  if constexpr (kOp == Op::kProd) return a * b;
  if constexpr (kOp == Op::kAnd) return hn::And(a, b);
  if constexpr (kOp == Op::kOr) return hn::Or(a, b);
  if constexpr (kOp == Op::kXor) return hn::Xor(a, b);
  if constexpr (kOp == Op::kMin || kOp == Op::kMax) {
    if constexpr (std::is_floating_point_v<T>) return float_extreme<kOp>(a, b);
    return kOp == Op::kMin ? hn::Min(a, b) : hn::Max(a, b);
  }
}

// Runs `step` over whole vectors, and then over the tail in a padded copy.
template <class To, class From, class Step>
HWY_INLINE void for_each_vector(uint8_t* to, const uint8_t* from, size_t count, Step step) {
  const hn::ScalableTag<Widened<From>> d;
  const size_t lanes = hn::Lanes(d);
  size_t done = 0;
#pragma GCC unroll 4
  for (; done + lanes <= count; done += lanes) {
    step(d, to + done * sizeof(To), from + done * sizeof(From));
  }
  if (done == count) return;
  alignas(64) uint8_t to_tail[HWY_MAX_BYTES] = {};
  alignas(64) uint8_t from_tail[HWY_MAX_BYTES] = {};
  std::memcpy(to_tail, to + done * sizeof(To), (count - done) * sizeof(To));
  std::memcpy(from_tail, from + done * sizeof(From), (count - done) * sizeof(From));
  step(d, to_tail, from_tail);
  std::memcpy(to + done * sizeof(To), to_tail, (count - done) * sizeof(To));
}

template <class T, Op kOp>
struct CombineStep {
  template <class D>
  HWY_INLINE void operator()(D d, uint8_t* to, const uint8_t* from) const {
    using A = Widened<T>;
    store_lanes<A>(d, apply<kOp, A>(load_lanes<A>(d, to), load_lanes<T>(d, from)), to);
  }
};

template <class To, class From, bool kDivide>
struct ConvertStep {
  Widened<From> divisor;

  template <class D>
  HWY_INLINE void operator()(D d, uint8_t* to, const uint8_t* from) const {
    auto values = load_lanes<From>(d, from);
    if constexpr (kDivide) values = values / hn::Set(d, divisor);
    store_lanes<To>(d, values, to);
  }
};

template <class T, Op kOp>
void combine(uint8_t* accumulator, const uint8_t* input, size_t count) {
  for_each_vector<Widened<T>, T>(accumulator, input, count, CombineStep<T, kOp>());
}

// Highway cannot multiply some integer widths, so this loop is left to the auto-vectoriser.
template <class T>
void multiply_integers(uint8_t* HWY_RESTRICT accumulator, const uint8_t* HWY_RESTRICT input,
                       size_t count) {
  using Wide = std::common_type_t<T, unsigned>;
  for (size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    store(accumulator + at, static_cast<T>(Wide{load<T>(accumulator + at)} * load<T>(input + at)));
  }
}

template <class T>
void widen(uint8_t* accumulator, const uint8_t* input, size_t count) {
  for_each_vector<float, T>(accumulator, input, count, ConvertStep<float, T, false>{1});
}

template <class T, bool kDivide>
void finish_floats(uint8_t* result, const uint8_t* accumulator, size_t count,
                   uint32_t contributors) {
  using A = Widened<T>;
  for_each_vector<T, A>(result, accumulator, count,
                        ConvertStep<T, A, kDivide>{static_cast<A>(contributors)});
}

template <class T>
void divide_integers(uint8_t* result, const uint8_t* accumulator, size_t count,
                     uint32_t contributors) {
  using Wide = std::common_type_t<T, int>;
  for (size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    store(result + at, static_cast<T>(load<T>(accumulator + at) / static_cast<Wide>(contributors)));
  }
}

template <class T>
Kernels integer_kernels(Op op) {
  // Only comparison and division care about the sign.
  using U = std::make_unsigned_t<T>;
  switch (op) {
    case Op::kSum:
      return {.combine = combine<U, Op::kSum>};
    case Op::kAvg:
      return {.combine = combine<U, Op::kSum>, .finish = divide_integers<T>};
    case Op::kProd:
      return {.combine = multiply_integers<U>};
    case Op::kMin:
      return {.combine = combine<T, Op::kMin>};
    case Op::kMax:
      return {.combine = combine<T, Op::kMax>};
    case Op::kAnd:
      return {.combine = combine<U, Op::kAnd>};
    case Op::kOr:
      return {.combine = combine<U, Op::kOr>};
    case Op::kXor:
      return {.combine = combine<U, Op::kXor>};
  }
  return {};
}

template <class T>
Kernels float_kernels(Op op) {
  Kernels kernels;
  if (op == Op::kSum || op == Op::kAvg) kernels.combine = combine<T, Op::kSum>;
  if (op == Op::kProd) kernels.combine = combine<T, Op::kProd>;
  if (op == Op::kMin) kernels.combine = combine<T, Op::kMin>;
  if (op == Op::kMax) kernels.combine = combine<T, Op::kMax>;
  if constexpr (!std::is_same_v<T, Widened<T>>) {
    kernels.widen = widen<T>;
    kernels.finish = finish_floats<T, false>;
  }
  if (op == Op::kAvg) kernels.finish = finish_floats<T, true>;
  return kernels;
}

inline Kernels select_kernels(DataType type, Op op) {
  Kernels kernels;
  with_element_type(type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      kernels = integer_kernels<T>(op);
    } else {
      kernels = float_kernels<T>(op);
    }
  });
  return kernels;
}

}  // namespace weir::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
