// Test data that differs by rank, index and round, and whose reduction is exact in every type,
// so that any wrong element is a fault and never rounding.
#pragma once

#include <cstdint>

#include "common/base/bytes.h"
#include "common/reduce/types.h"

namespace weir {

struct Pattern {
  DataType type;
  Op op;
  uint32_t ranks;
  uint64_t round;

  void fill(Bytes tensor, uint32_t rank) const;
  uint64_t count_wrong(ConstBytes result) const;
};

}  // namespace weir
