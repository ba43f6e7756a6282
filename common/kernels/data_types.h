// Element types and operations. Their numbers are those of the wire protocol and of weir.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weir {

enum class DataType : uint8_t {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};

enum class Op : uint8_t { kSum, kAvg, kProd, kMin, kMax, kAnd, kOr, kXor };

inline constexpr auto kTypeNames =
    std::to_array<std::string_view>({"int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
                                     "uint64", "float16", "bfloat16", "float32", "float64"});
inline constexpr auto kOpNames =
    std::to_array<std::string_view>({"sum", "avg", "prod", "min", "max", "and", "or", "xor"});

constexpr std::string_view name_of(DataType type) { return kTypeNames[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(Op op) { return kOpNames[static_cast<size_t>(op)]; }

constexpr size_t size_of(DataType type) {
  constexpr std::array<uint8_t, kTypeNames.size()> kSizes{1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(type)];
}

constexpr bool is_float(DataType type) { return type >= DataType::kFloat16; }
constexpr bool is_bitwise(Op op) { return op >= Op::kAnd; }

// These types accumulate in fp32, at twice their width.
constexpr bool is_widened(DataType type) {
  return type == DataType::kFloat16 || type == DataType::kBfloat16;
}

// Safe for out-of-range values, as may come from the wire or from a caller.
constexpr bool is_supported(DataType type, Op op) {
  return type <= DataType::kFloat64 && op <= Op::kXor && !(is_float(type) && is_bitwise(op));
}

}  // namespace weir
