/* One rank of the MPI contender. timed_loop.h gives its arguments. */
#include <mpi.h>

#include "tools/compare/timed_loop.h"

static void sum(float* tensor, size_t count) {
  MPI_Allreduce(MPI_IN_PLACE, tensor, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  struct library mpi = {0, 0, allocate_ordinary, free, sum};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mpi.ranks);
  for (int i = 1; i < argc; ++i) time_case(&mpi, argv[i]);
  return MPI_Finalize();
}
