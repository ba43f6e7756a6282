// Translates MPI's types and ops into Weir's. Any thread.
//
// Only pairs that the MPI standard defines are translated. The others go to the MPI library, which
// may reject them or have an extension for them.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <variant>

#include "host/client/weir.h"
#include "host/mpi/tally.h"

namespace weir::mpi {

struct Reduction {
  uint64_t count;  // a complex number is two elements
  weir_dtype dtype;
  weir_op op;
  bool is_logical;  // `op` is bitwise, and gives the answer once all elements are 0 or 1

  bool depends_on_order() const;
};

// The reduction, or why Weir has none. MPI has all ranks pass the same three values.
std::variant<Reduction, Choice> translate(int count, MPI_Datatype type, MPI_Op op);

// Writes 1 for each element that is not zero, else 0. The buffers may be the same.
void write_truth_values(const Reduction& reduction, const void* input, void* output);

}  // namespace weir::mpi
