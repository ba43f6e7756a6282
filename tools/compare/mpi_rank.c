/* One rank of the MPI contender. Usage: mpi_rank BYTES WARMUPS ITERATIONS. Prints microseconds. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void reduce(float* tensor, long count, long times) {
  for (long i = 0; i < times; ++i) {
    MPI_Allreduce(MPI_IN_PLACE, tensor, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long count = strtol(argv[1], NULL, 10) / (long)sizeof(float);
  const long iterations = strtol(argv[3], NULL, 10);
  float* const tensor = malloc((size_t)count * sizeof(float));
  if (tensor == NULL) return 1;
  for (long i = 0; i < count; ++i) tensor[i] = (float)(i % 100);

  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  reduce(tensor, count, strtol(argv[2], NULL, 10));
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  reduce(tensor, count, iterations);
  double seconds = MPI_Wtime() - start;
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%f\n", seconds * 1e6 / size / (double)iterations);
  free(tensor);
  return MPI_Finalize();
}
