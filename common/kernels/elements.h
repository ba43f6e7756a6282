// The C++ type of each element type, and of its accumulator.
#pragma once

#include <type_traits>

#include "common/kernels/data_types.h"
#include "common/kernels/half.h"

namespace weir {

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
