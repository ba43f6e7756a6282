#include "tools/bench/pattern.h"

#include <algorithm>
#include <type_traits>
#include <vector>

#include "common/base/random.h"
#include "common/reduce/half.h"

namespace weir {
namespace {

// A prime, so that a chunk in the wrong place cannot pass for the right one.
constexpr size_t kPeriod = 100'003;

template <class T>
using Exact = std::conditional_t<std::is_integral_v<T>, T, double>;

template <class T>
Exact<T> value_at(const Pattern& pattern, uint32_t rank, size_t index) {
  const uint64_t noise = derive_seed(pattern.round << 32 | rank, index);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(pattern.op == Op::kProd ? noise | 1 : noise);
  } else if (pattern.op == Op::kProd) {
    const double size = index % pattern.ranks == rank ? static_cast<double>(1 + noise % 100) : 1;
    return (noise & 0x100) != 0 ? size : -size;
  } else {
    return static_cast<double>(noise % 201) - 100;
  }
}

template <class V>
V combine(Op op, V a, V b) {
  if (op == Op::kMin) return std::min(a, b);
  if (op == Op::kMax) return std::max(a, b);
  if constexpr (std::is_integral_v<V>) {
    if (op == Op::kAnd) return a & b;
    if (op == Op::kOr) return a | b;
    if (op == Op::kXor) return a ^ b;
    const auto x = static_cast<uint64_t>(+a);
    const auto y = static_cast<uint64_t>(+b);
    return static_cast<V>(op == Op::kProd ? x * y : x + y);
  } else {
    return op == Op::kProd ? a * b : a + b;
  }
}

template <class T>
T to_element(Exact<T> value) {
  if constexpr (std::is_class_v<T>) {
    return T::from(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

template <class T>
T result_at(const Pattern& pattern, size_t index) {
  Exact<T> total = value_at<T>(pattern, 0, index);
  for (uint32_t rank = 1; rank < pattern.ranks; ++rank) {
    total = combine(pattern.op, total, value_at<T>(pattern, rank, index));
  }
  using Wide = std::common_type_t<Exact<T>, int>;
  if (pattern.op == Op::kAvg)
    total = static_cast<Exact<T>>(total / static_cast<Wide>(pattern.ranks));
  return to_element<T>(total);
}

// One period of elements, or fewer for a small tensor. `element` takes a type tag and an index.
template <class Element>
std::vector<uint8_t> one_period(DataType type, size_t tensor_bytes, Element element) {
  std::vector<uint8_t> bytes(std::min(tensor_bytes, kPeriod * size_of(type)));
  const auto fill = [&]<class T>(T tag) {
    for (size_t i = 0; i < bytes.size() / sizeof(T); ++i)
      store(&bytes[i * sizeof(T)], element(tag, i));
  };
  switch (type) {
    case DataType::kInt8:
      fill(int8_t{});
      break;
    case DataType::kUint8:
      fill(uint8_t{});
      break;
    case DataType::kInt16:
      fill(int16_t{});
      break;
    case DataType::kUint16:
      fill(uint16_t{});
      break;
    case DataType::kInt32:
      fill(int32_t{});
      break;
    case DataType::kUint32:
      fill(uint32_t{});
      break;
    case DataType::kInt64:
      fill(int64_t{});
      break;
    case DataType::kUint64:
      fill(uint64_t{});
      break;
    case DataType::kFloat16:
      fill(Float16{});
      break;
    case DataType::kBfloat16:
      fill(Bfloat16{});
      break;
    case DataType::kFloat32:
      fill(float{});
      break;
    case DataType::kFloat64:
      fill(double{});
      break;
  }
  return bytes;
}

}  // namespace

void Pattern::fill(Bytes tensor, uint32_t rank) const {
  const auto period = one_period(type, tensor.size(), [&]<class T>(T, size_t index) {
    return to_element<T>(value_at<T>(*this, rank, index));
  });
  for (size_t at = 0; at < tensor.size(); at += period.size()) {
    std::memcpy(&tensor[at], period.data(), std::min(period.size(), tensor.size() - at));
  }
}

uint64_t Pattern::count_wrong(ConstBytes result) const {
  const auto period = one_period(
      type, result.size(), [&]<class T>(T, size_t index) { return result_at<T>(*this, index); });
  const size_t width = size_of(type);
  uint64_t wrong = 0;
  for (size_t at = 0; at < result.size(); at += period.size()) {
    const size_t size = std::min(period.size(), result.size() - at);
    if (std::memcmp(&result[at], period.data(), size) == 0) continue;
    for (size_t i = 0; i < size; i += width) {
      if (std::memcmp(&result[at + i], &period[i], width) != 0) ++wrong;
    }
  }
  return wrong;
}

}  // namespace weir
