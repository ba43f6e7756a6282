/* An MPI program that knows nothing of Weir. With an argument, its ranks disagree on a count. */
#include <mpi.h>

#include "tests/e2e/mpi_check.h"

enum { kCount = 1000000 };

static int rank, size, errors_handled;
static float input[kCount], output[kCount];

static void sum_floats(void) {
  for (int i = 0; i < kCount; ++i) input[i] = (float)((rank + 1) * (i % 1009));
  MPI_Allreduce(input, output, kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  for (int i = 0; i < kCount; ++i) CHECK(output[i] == (float)(size * (size + 1) / 2 * (i % 1009)));
}

/* No two ranks have a bit in common, and none has one in the lowest byte. */
static void logical_is_not_bitwise(void) {
  int truth = 256 << rank;
  MPI_Allreduce(MPI_IN_PLACE, &truth, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  CHECK(truth == 1);
}

static void count_error(MPI_Comm* comm, int* code, ...) {
  CHECK(*comm == MPI_COMM_WORLD && *code != MPI_SUCCESS);
  ++errors_handled;
}

static int class_of(int code) {
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static void mistakes_reach_the_handler(void) {
  const MPI_Comm world = MPI_COMM_WORLD;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(world, handler);
  CHECK(class_of(MPI_Allreduce(input, output, -1, MPI_FLOAT, MPI_SUM, world)) == MPI_ERR_COUNT);
  CHECK(class_of(MPI_Allreduce(input, output, 2, MPI_FLOAT, MPI_BAND, world)) == MPI_ERR_OP);
  CHECK(class_of(MPI_Allreduce(input, input, 2, MPI_FLOAT, MPI_SUM, world)) == MPI_ERR_BUFFER);
  CHECK(class_of(MPI_Allreduce(input, MPI_IN_PLACE, 2, MPI_INT, MPI_SUM, world)) == MPI_ERR_BUFFER);
  CHECK(class_of(MPI_Allreduce(input, output, 2, MPI_INT, MPI_SUM, MPI_COMM_NULL)) == MPI_ERR_COMM);
  CHECK(errors_handled == 5);
  MPI_Errhandler_free(&handler);
}

/* Libraries clean up this way, from inside MPI_Finalize. */
static int count_ranks_at_the_end(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  int ranks = 1;
  MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks\n", ranks);
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1) MPI_Allreduce(input, output, 10 + rank, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_ranks_at_the_end, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  sum_floats();
  mistakes_reach_the_handler();
  logical_is_not_bitwise();
  return MPI_Finalize();
}
