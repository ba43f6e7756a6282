// The vector kernels that combine chunks. Pointers need no alignment, and counts are elements.
//
// Integers wrap, except in `true_mean_kernels`. Min and max propagate NaN and order -0 below +0.
// Every instruction set gives the same bits, except for a NaN's sign and payload.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/kernels/data_types.h"

namespace weir {

struct Kernels {
  // Starts an accumulator from the first contribution. Null unless sums are wider than elements.
  void (*widen)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  void (*combine)(uint8_t* accumulator, const uint8_t* input, size_t count) = nullptr;

  // Divides (for an average) and narrows to the element type. Null if the accumulator already is
  // the result. Unless the type is widened, `result` may be `accumulator`.
  void (*finish)(uint8_t* result, const uint8_t* accumulator, size_t count,
                 uint32_t contributors) = nullptr;

  // Combines two accumulators.
  void (*merge)(uint8_t* accumulator, const uint8_t* other, size_t count) = nullptr;
};

// The fastest kernels for this CPU. Requires `is_supported(type, op)`.
const Kernels& kernels_for(DataType type, Op op);

// For an integer average that does not wrap: these sum in twice the type's width, at least 32 bits.
const Kernels& true_mean_kernels(DataType type);

struct KernelTarget {
  std::string_view name;
  bool runs_here;
  Kernels (*select)(DataType type, Op op);
};

// Every compiled instruction set, fastest first.
std::vector<KernelTarget> kernel_targets();

}  // namespace weir
