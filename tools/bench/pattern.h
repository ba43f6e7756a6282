// Test data that differs by rank, block, index and round, and whose reduction is exact in every
// type, so that any wrong element is a fault and never rounding.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/bytes.h"
#include "common/reduce/types.h"

namespace weir {

struct Pattern {
  DataType type;
  Op op;
  uint32_t ranks;
  uint64_t round;
  uint32_t block;

  void fill(Bytes tensor, uint32_t rank) const;

  // Against the tensor of the rank `source`, or without one against the reduction of all ranks'.
  uint64_t count_wrong(ConstBytes result, std::optional<uint32_t> source) const;
};

}  // namespace weir
