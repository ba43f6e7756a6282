/* Preloaded after libweir-mpi.so, it makes Open MPI's sums of doubles slow after a thousand. */
#include <mpi.h>
#include <unistd.h>

int PMPI_Allreduce(const void* input, void* output, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm) {
  static int sums;
  MPI_Request request;
  if (type == MPI_DOUBLE && ++sums > 1000) usleep(300000);
  PMPI_Iallreduce(input, output, count, type, op, comm, &request);
  return PMPI_Wait(&request, MPI_STATUS_IGNORE);
}
