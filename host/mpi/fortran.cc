// Open MPI's Fortran bindings call PMPI directly, so they need entry points of their own. MPICH's
// call the C functions, except in `use mpi_f08` for those that take no buffer.
#include "host/mpi/entry.h"
#include "host/mpi/routing.h"

// NOLINTBEGIN(readability-identifier-naming): the Fortran compiler chose these names
namespace weir::mpi {
namespace {

using In = const MPI_Fint*;
using Out = MPI_Fint*;

// `error` is optional in mpi_f08.
void give(Out error, int code) {
  if (error != nullptr) *error = code;
}

}  // namespace

#ifdef OPEN_MPI
// Defines the function for mpif.h and `use mpi`, and gives it its name for `use mpi_f08` too.
#define WEIR_FORTRAN(name, ...)                                                              \
  extern "C" [[gnu::alias("weir_mpi_" #name "_")]] void weir_mpi_##name##_f08_(__VA_ARGS__); \
  extern "C" void weir_mpi_##name##_(__VA_ARGS__)
#else
#define WEIR_FORTRAN(name, ...) extern "C" void weir_mpi_##name##_f08_(__VA_ARGS__)
#endif

WEIR_FORTRAN(init, Out error) { give(error, weir_MPI_Init(nullptr, nullptr)); }

WEIR_FORTRAN(init_thread, In required, Out provided, Out error) {
  give(error, weir_MPI_Init_thread(nullptr, nullptr, *required, provided));
}

WEIR_FORTRAN(finalize, Out error) { give(error, weir_MPI_Finalize()); }

WEIR_FORTRAN(comm_dup, In comm, Out made, Out error) {
  MPI_Comm child = MPI_COMM_NULL;
  give(error, weir_MPI_Comm_dup(PMPI_Comm_f2c(*comm), &child));
  *made = PMPI_Comm_c2f(child);
}

WEIR_FORTRAN(comm_split, In comm, In color, In key, Out made, Out error) {
  MPI_Comm child = MPI_COMM_NULL;
  give(error, weir_MPI_Comm_split(PMPI_Comm_f2c(*comm), *color, *key, &child));
  *made = PMPI_Comm_c2f(child);
}

#ifdef OPEN_MPI

extern "C" {
// Fortran's MPI_IN_PLACE and MPI_BOTTOM are the addresses of these. An Open MPI that was built
// without Fortran lacks them.
[[gnu::weak]] extern MPI_Fint mpi_fortran_in_place_;
[[gnu::weak]] extern MPI_Fint mpi_fortran_bottom_;
}

namespace {

void* in_c(void* buffer) {
  if (buffer == &mpi_fortran_bottom_) return MPI_BOTTOM;
  return buffer == &mpi_fortran_in_place_ ? MPI_IN_PLACE : buffer;
}

Call call_of(Function function, void* input, void* output, MPI_Fint count, In type, In op, In comm,
             MPI_Fint root = 0) {
  return {function,
          PMPI_Comm_f2c(*comm),
          in_c(input),
          in_c(output),
          count,
          PMPI_Type_f2c(*type),
          op != nullptr ? PMPI_Op_f2c(*op) : MPI_OP_NULL,
          root};
}

}  // namespace

WEIR_FORTRAN(allreduce, void* input, void* output, In count, In type, In op, In comm, Out error) {
  give(error, route(call_of(Function::kAllreduce, input, output, *count, type, op, comm)));
}

WEIR_FORTRAN(iallreduce, void* input, void* output, In count, In type, In op, In comm, Out request,
             Out error) {
  MPI_Request made = MPI_REQUEST_NULL;
  Call call = call_of(Function::kIallreduce, input, output, *count, type, op, comm);
  call.request = &made;
  give(error, route(call));
  *request = PMPI_Request_c2f(made);
}

WEIR_FORTRAN(reduce, void* input, void* output, In count, In type, In op, In root, In comm,
             Out error) {
  give(error, route(call_of(Function::kReduce, input, output, *count, type, op, comm, *root)));
}

WEIR_FORTRAN(reduce_scatter, void* input, void* output, In counts, In type, In op, In comm,
             Out error) {
  Call call = call_of(Function::kReduceScatter, input, output, 0, type, op, comm);
  call.counts = counts;
  give(error, route(call));
}

WEIR_FORTRAN(reduce_scatter_block, void* input, void* output, In count, In type, In op, In comm,
             Out error) {
  give(error, route(call_of(Function::kReduceScatterBlock, input, output, *count, type, op, comm)));
}

WEIR_FORTRAN(bcast, void* data, In count, In type, In root, In comm, Out error) {
  give(error, route(call_of(Function::kBcast, data, data, *count, type, nullptr, comm, *root)));
}

WEIR_FORTRAN(allgather, void* input, In input_count, In input_type, void* output, In count, In type,
             In comm, Out error) {
  Call call = call_of(Function::kAllgather, input, output, *count, type, nullptr, comm);
  call.input_count = *input_count;
  call.input_type = PMPI_Type_f2c(*input_type);
  give(error, route(call));
}

#endif

}  // namespace weir::mpi
// NOLINTEND(readability-identifier-naming)
