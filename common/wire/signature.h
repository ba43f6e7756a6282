// What all ranks must agree on when they call a collective.
#pragma once

#include <cstdint>
#include <string>

#include "common/reduce/types.h"

namespace weir {

enum class CollectiveKind : uint8_t { kAllreduce };

// Far above any memory, and low enough that no sum of sizes overflows.
inline constexpr uint64_t kMaxCount = uint64_t{1} << 48;

struct Signature {
  uint64_t count = 0;
  CollectiveKind kind = CollectiveKind::kAllreduce;
  DataType type = DataType::kInt8;
  Op op = Op::kSum;
  bool reproducible = false;

  bool is_valid() const {
    return kind == CollectiveKind::kAllreduce && is_supported(type, op) && count <= kMaxCount;
  }
  uint64_t bytes() const { return count * size_of(type); }
  bool operator==(const Signature&) const = default;
};

// "allreduce(count=8, float32, sum)"
std::string to_string(const Signature& signature);

}  // namespace weir
