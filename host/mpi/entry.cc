#include "host/mpi/entry.h"

#include "host/mpi/communicators.h"
#include "host/mpi/routing.h"
#include "host/mpi/tally.h"

using namespace weir::mpi;  // NOLINT(google-build-using-namespace): the C names must be global

// NOLINTBEGIN(readability-identifier-naming): preload.cc finds them by MPI's names
extern "C" {

int weir_MPI_Init(int* argc, char*** argv) {
  const int code = PMPI_Init(argc, argv);
  return code == MPI_SUCCESS ? prepare(MPI_COMM_WORLD) : code;
}

int weir_MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int code = PMPI_Init_thread(argc, argv, required, provided);
  return code == MPI_SUCCESS ? prepare(MPI_COMM_WORLD) : code;
}

int weir_MPI_Finalize() {
  if (!is_mpi_running()) return PMPI_Finalize();
  int world_rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  // Finalize before leaving the jobs: it runs the program's callbacks, which may still reduce.
  const int code = PMPI_Finalize();
  forget_all_communicators();
  report_tally(world_rank);
  return code;
}

int weir_MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made) {
  const int code = PMPI_Comm_dup(comm, made);
  return code == MPI_SUCCESS ? prepare(*made, comm) : code;
}

int weir_MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* made) {
  const int code = PMPI_Comm_split(comm, color, key, made);
  return code == MPI_SUCCESS ? prepare(*made, comm) : code;
}

// Each collective has a form with counts of type int, and one with large counts.
// NOLINTBEGIN(bugprone-macro-parentheses): Count is a type
#define WEIR_COLLECTIVES(suffix, Count, counts_field)                                              \
  int weir_MPI_Allreduce##suffix(const void* input, void* output, Count count, MPI_Datatype type,  \
                                 MPI_Op op, MPI_Comm comm) {                                       \
    return route({Function::kAllreduce, comm, input, output, count, type, op});                    \
  }                                                                                                \
  int weir_MPI_Iallreduce##suffix(const void* input, void* output, Count count, MPI_Datatype type, \
                                  MPI_Op op, MPI_Comm comm, MPI_Request* request) {                \
    Call call{Function::kIallreduce, comm, input, output, count, type, op};                        \
    call.request = request;                                                                        \
    return route(call);                                                                            \
  }                                                                                                \
  int weir_MPI_Reduce##suffix(const void* input, void* output, Count count, MPI_Datatype type,     \
                              MPI_Op op, int root, MPI_Comm comm) {                                \
    return route({Function::kReduce, comm, input, output, count, type, op, root});                 \
  }                                                                                                \
  int weir_MPI_Reduce_scatter##suffix(const void* input, void* output, const Count* counts,        \
                                      MPI_Datatype type, MPI_Op op, MPI_Comm comm) {               \
    Call call{Function::kReduceScatter, comm, input, output, 0, type, op};                         \
    call.counts_field = counts;                                                                    \
    return route(call);                                                                            \
  }                                                                                                \
  int weir_MPI_Reduce_scatter_block##suffix(const void* input, void* output, Count count,          \
                                            MPI_Datatype type, MPI_Op op, MPI_Comm comm) {         \
    return route({Function::kReduceScatterBlock, comm, input, output, count, type, op});           \
  }                                                                                                \
  int weir_MPI_Bcast##suffix(void* data, Count count, MPI_Datatype type, int root,                 \
                             MPI_Comm comm) {                                                      \
    return route({Function::kBcast, comm, data, data, count, type, MPI_OP_NULL, root});            \
  }                                                                                                \
  int weir_MPI_Allgather##suffix(const void* input, Count input_count, MPI_Datatype input_type,    \
                                 void* output, Count count, MPI_Datatype type, MPI_Comm comm) {    \
    return route({Function::kAllgather, comm, input, output, count, type, MPI_OP_NULL, 0,          \
                  input_count, input_type});                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

WEIR_COLLECTIVES(, int, counts)
WEIR_COLLECTIVES(_c, MPI_Count, large_counts)
}
// NOLINTEND(readability-identifier-naming)
