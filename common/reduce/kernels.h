// The vector kernels that combine chunks. Pointers need no alignment, and counts are elements.
//
// Integers wrap, and their average is the wrapped sum divided toward zero. Min and max keep NaN
// and put -0 below +0. Every target gives the same bits, but for which NaN a NaN is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/reduce/types.h"

namespace weir {

struct Kernels {
  // Widened types only: starts an fp32 accumulator from a first contribution.
  void (*widen)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  void (*combine)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  // Divides and rounds. Null where the accumulator is the result already. Unless the type is
  // widened, `result` may be `accumulator`.
  void (*finish)(uint8_t* result, const uint8_t* accumulator, size_t count,
                 uint32_t contributors) = nullptr;
};

// The best that this CPU has. The pair must be supported.
const Kernels& kernels_for(DataType type, Op op);

struct KernelTarget {
  std::string_view name;
  bool runs_here;
  Kernels (*select)(DataType type, Op op);
};

// All that were compiled, best first.
std::vector<KernelTarget> kernel_targets();

}  // namespace weir
