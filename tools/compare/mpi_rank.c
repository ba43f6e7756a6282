/* One rank of the MPI contender. timed_loop.h gives its arguments. */
#include <mpi.h>

#include "tools/compare/timed_loop.h"

static void run(const struct call* call) {
  const float* const input = call->input;
  float* const output = call->output;
  const int count = (int)call->count;
  switch (call->collective) {
    case BROADCAST:
      MPI_Bcast(output, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
      break;
    case ALLGATHER:
      MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
      break;
    case REDUCE_SCATTER:
      MPI_Reduce_scatter_block(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
      break;
    case ALLTOALL:
      MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, MPI_COMM_WORLD);
      break;
    default:
      MPI_Allreduce(MPI_IN_PLACE, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  struct library mpi = {0, 0, allocate_ordinary, free, run};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &mpi.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mpi.ranks);
  for (int i = 1; i < argc; ++i) time_case(&mpi, argv[i]);
  return MPI_Finalize();
}
