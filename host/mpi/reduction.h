// Translates MPI's types and ops into Weir's. Any thread.
//
// Only pairs that the MPI standard defines are translated. The others go to the MPI library, which
// may reject them or have an extension for them.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <variant>

#include "host/client/weir.h"
#include "host/mpi/call.h"

namespace weir::mpi {

struct Reduction {
  uint64_t parts;  // Weir's elements in one of MPI's: a complex number has two
  weir_dtype dtype;
  weir_op op;
  bool is_logical;  // `op` is bitwise, and gives the answer once all elements are 0 or 1

  bool depends_on_order() const;
};

// The reduction, or why Weir has none. MPI has all ranks pass the same two handles.
std::variant<Reduction, Choice> translate(MPI_Datatype type, MPI_Op op);

// Whether the type's elements surely lie in memory just as they are sent.
bool is_plain(MPI_Datatype type);

// Writes 1 for each of `count` elements that is not zero, else 0. The buffers may be the same.
void write_truth_values(weir_dtype dtype, uint64_t count, const void* input, void* output);

}  // namespace weir::mpi
