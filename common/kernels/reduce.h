// The vector kernels that combine chunks. Pointers need no alignment, and counts are elements.
//
// Integers wrap, except in `true_mean_kernels`. Min and max keep NaN and put -0 below +0. Every
// target gives the same bits, but for which NaN a NaN is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/kernels/data_types.h"

namespace weir {

struct Kernels {
  // Only where sums are wider than elements: starts an accumulator from a first contribution.
  void (*widen)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  void (*combine)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  // Divides and rounds. Null where the accumulator is the result already. Unless the type is
  // widened, `result` may be `accumulator`.
  void (*finish)(uint8_t* result, const uint8_t* accumulator, size_t count,
                 uint32_t contributors) = nullptr;

  // Combines two accumulators.
  void (*merge)(uint8_t* accumulator, const uint8_t* other, size_t count) = nullptr;
};

// The best that this CPU has. The pair must be supported.
const Kernels& kernels_for(DataType type, Op op);

// For the average of an integer type. They sum in twice its width, and in 32 bits at least.
const Kernels& true_mean_kernels(DataType type);

struct KernelTarget {
  std::string_view name;
  bool runs_here;
  Kernels (*select)(DataType type, Op op);
};

// All that were compiled, best first.
std::vector<KernelTarget> kernel_targets();

}  // namespace weir
