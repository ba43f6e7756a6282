/* An MPI program that knows nothing of Weir, and checks each collective that Weir takes. */
#include <mpi.h>

#include "tests/e2e/mpi_check.h"

/* As mpi4py does, it uses large counts where the library has them. */
#if MPI_VERSION >= 4
#define CALL(name) MPI_##name##_c
typedef MPI_Count Count;
#else
#define CALL(name) MPI_##name
typedef int Count;
#endif

enum { kRanks = 3, kCount = 5000, kRankSum = 3, kMessageCount = 1 << 20 };

static int rank;
static int input[kRanks * kCount], output[2 * kRanks * kCount], message[kMessageCount];

static void fill(int* data) {
  for (int i = 0; i < kRanks * kCount; ++i) data[i] = i + rank;
}

static void check_sums(int first, int count) {
  for (int i = 0; i < count; ++i) CHECK(output[i] == kRanks * (first + i) + kRankSum);
}

static void reductions(MPI_Comm comm) {
  const Count uneven[kRanks] = {0, kCount, 7};
  for (int is_in_place = 0; is_in_place < 2; ++is_in_place) {
    const void* const from = is_in_place ? MPI_IN_PLACE : input;
    fill(input);
    fill(output);
    CALL(Allreduce)(from, output, kCount, MPI_INT, MPI_SUM, comm);
    check_sums(0, kCount);
    fill(output);
    CALL(Reduce)(rank == 1 ? from : input, rank == 1 ? output : NULL, kCount, MPI_INT, MPI_SUM, 1,
                 comm);
    if (rank == 1) check_sums(0, kCount);
    fill(output);
    CALL(Reduce_scatter_block)(from, output, kCount, MPI_INT, MPI_SUM, comm);
    check_sums(rank * kCount, kCount);
    fill(output);
    CALL(Reduce_scatter)(from, output, uneven, MPI_INT, MPI_SUM, comm);
    check_sums(rank == 2 ? kCount : 0, (int)uneven[rank]);
  }
}

/* Rank 1 has a type that takes every other int, for the same bytes as the others. */
static void copies(MPI_Comm comm) {
  MPI_Datatype spread;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spread);
  MPI_Type_commit(&spread);
  const MPI_Datatype type = rank == 1 ? spread : MPI_INT;
  const int step = rank == 1 ? 2 : 1;
  for (int root = 0; root < 2; ++root) {
    for (int i = 0; i < step * kCount; ++i) output[i] = i % step == 0 ? i / step + rank : -1;
    CALL(Bcast)(output, kCount, type, root, comm);
    for (int i = 0; i < step * kCount; ++i)
      CHECK(output[i] == (i % step == 0 ? i / step + root : -1));
  }
  fill(input);
  for (int is_in_place = 0; is_in_place < 2; ++is_in_place) {
    for (int i = 0; i < kRanks * kCount; ++i)
      output[step * i] = is_in_place && i / kCount == rank ? i % kCount + rank : -1;
    CALL(Allgather)(is_in_place ? MPI_IN_PLACE : input, kCount, MPI_INT, output, kCount, type,
                    comm);
    for (int i = 0; i < kRanks * kCount; ++i) CHECK(output[step * i] == i % kCount + i / kCount);
  }
  MPI_Type_free(&spread);
}

static void complete(int way, MPI_Request* request) {
  MPI_Request both[2] = {MPI_REQUEST_NULL, *request};
  MPI_Status statuses[2];
  int done = 0;
  if (way == 0) CHECK(MPI_Wait(request, statuses) == MPI_SUCCESS);
  if (way == 1) CHECK(MPI_Waitall(2, both, statuses) == MPI_SUCCESS);
  if (way == 2) CHECK(MPI_Waitany(2, both, &done, statuses) == MPI_SUCCESS && done == 1);
  while (way == 3 && !done) MPI_Test(request, &done, statuses);
  while (way == 4 && !done) MPI_Testall(2, both, &done, statuses);
}

/* Rank 1 makes each call only once rank 0, which waits for it, has sent a large message. */
static void nonblocking(void) {
  fill(input);
  for (int way = 0; way < 5; ++way) {
    MPI_Comm comm;
    MPI_Request sum, send = MPI_REQUEST_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    fill(output);
    if (rank == 1)
      MPI_Recv(message, kMessageCount, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CALL(Iallreduce)(input, output, kCount, MPI_INT, MPI_SUM, comm, &sum);
    if (rank == 0) MPI_Isend(message, kMessageCount, MPI_INT, 1, 0, MPI_COMM_WORLD, &send);
    MPI_Comm_free(&comm);
    complete(way, &sum);
    check_sums(0, kCount);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  nonblocking();
  reductions(MPI_COMM_WORLD);
  copies(MPI_COMM_WORLD);
  return MPI_Finalize();
}
