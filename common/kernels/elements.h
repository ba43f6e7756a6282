// The C++ type of each DataType and of its accumulator, with scalar conversions for fp16 and bf16.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "common/kernels/data_types.h"

namespace weir {

// Both 16-bit floats round to nearest, with ties to even, and keep NaN a NaN.
struct Bfloat16 {
  uint16_t bits;

  static Bfloat16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if ((wide & 0x7fffffff) > 0x7f800000) return {static_cast<uint16_t>((wide >> 16) | 0x40)};
    return {static_cast<uint16_t>((wide + 0x7fff + ((wide >> 16) & 1)) >> 16)};
  }

  float to_float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>(((wide >> 16) & 0x8000) | narrow_magnitude(wide & 0x7fffffff))};
  }

  float to_float() const {
    const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
    const uint32_t shifted = uint32_t{bits & 0x7fffU} << 13;
    if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | shifted);
    // The product moves the exponent from one bias to the other, and normalises subnormals.
    return std::bit_cast<float>(sign | shifted) * 0x1p112F;
  }

 private:
  static uint32_t narrow_magnitude(uint32_t wide) {
    if (wide > 0x7f800000) return 0x7e00 | ((wide >> 13) & 0x3ff);
    if (wide >= 0x47800000) return 0x7c00;
    if (wide < 0x38800000) {
      // Floats near 0.5 are 2^-24 apart, as fp16's subnormals are, so this addition rounds.
      return std::bit_cast<uint32_t>(std::bit_cast<float>(wide) + 0.5F) - 0x3f000000;
    }
    return (wide - 0x38000000 + 0xfff + ((wide >> 13) & 1)) >> 13;
  }
};

// Calls `action` with a value of the element's type.
template <class Action>
void with_element_type(DataType type, Action action) {
  switch (type) {
    case DataType::kInt8:
      return action(int8_t{});
    case DataType::kUint8:
      return action(uint8_t{});
    case DataType::kInt16:
      return action(int16_t{});
    case DataType::kUint16:
      return action(uint16_t{});
    case DataType::kInt32:
      return action(int32_t{});
    case DataType::kUint32:
      return action(uint32_t{});
    case DataType::kInt64:
      return action(int64_t{});
    case DataType::kUint64:
      return action(uint64_t{});
    case DataType::kFloat16:
      return action(Float16{});
    case DataType::kBfloat16:
      return action(Bfloat16{});
    case DataType::kFloat32:
      return action(float{});
    case DataType::kFloat64:
      return action(double{});
  }
}

// The type in which an element accumulates, and the conversions to it and back.
template <class T>
using Widened = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
Widened<T> widened(T element) {
  if constexpr (std::is_class_v<T>) {
    return element.to_float();
  } else {
    return element;
  }
}

template <class T, class Value>
T narrowed(Value value) {
  if constexpr (std::is_class_v<T>) {
    return T::from(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace weir
