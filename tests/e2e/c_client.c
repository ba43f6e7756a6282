/* One rank that uses the C API as a C program would. It exits non-zero at the first surprise. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir.h"

#define EXPECT(condition) expect(condition, #condition, __LINE__)

enum { kCount = 100003, kInFlight = 5, kRanks = 3 };

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  (void)fprintf(stderr, "line %d: %s (last error: %s)\n", line, text, weir_last_error());
  exit(1);
}

static void fill(int64_t* tensor, int rank, int step) {
  for (int64_t i = 0; i < kCount; ++i) tensor[i] = i * (rank + 1) + step;
}

static int is_sum(const int64_t* tensor, int64_t size, int step) {
  for (int64_t i = 0; i < kCount; ++i) {
    if (tensor[i] != i * size * (size + 1) / 2 + step * size) return 0;
  }
  return 1;
}

static void test_memory_kinds(weir_comm* comm) {
  static int64_t ordinary[2][kCount];
  void* shared[2] = {NULL, NULL};
  EXPECT(weir_alloc(sizeof ordinary[0], &shared[0]) == WEIR_OK);
  EXPECT(weir_alloc(sizeof ordinary[0], &shared[1]) == WEIR_OK);
  int64_t* const buffers[4] = {ordinary[0], ordinary[1], shared[0], shared[1]};
  for (int step = 0; step < 16; ++step) {
    int64_t* const input = buffers[step / 4];
    int64_t* const output = buffers[step % 4];
    fill(input, weir_comm_rank(comm), step);
    EXPECT(weir_allreduce(comm, input, output, kCount, WEIR_INT64, WEIR_SUM, NULL) == WEIR_OK);
    EXPECT(is_sum(output, weir_comm_size(comm), step));
    EXPECT(input == output || input[1] == weir_comm_rank(comm) + 1 + step);
  }
  EXPECT(weir_free(shared[0]) == WEIR_OK && weir_free(shared[1]) == WEIR_OK);
  EXPECT(weir_free(shared[0]) == WEIR_ERROR_INVALID);
}

static void test_requests(weir_comm* comm) {
  static int64_t tensors[kInFlight][kCount];
  weir_request* requests[kInFlight];
  for (int i = 0; i < kInFlight; ++i) {
    fill(tensors[i], weir_comm_rank(comm), i);
    EXPECT(weir_iallreduce(comm, tensors[i], tensors[i], kCount, WEIR_INT64, WEIR_SUM, NULL,
                           &requests[i]) == WEIR_OK);
  }
  for (int done = 0; !done;) EXPECT(weir_test(requests[0], &done) == WEIR_OK);
  for (int i = kInFlight - 1; i >= 0; --i) {
    EXPECT(weir_wait(requests[i]) == WEIR_OK);
    EXPECT(is_sum(tensors[i], weir_comm_size(comm), i));
  }
}

static void test_bad_arguments(weir_comm* comm) {
  float x[4] = {0};
  void* memory = NULL;
  EXPECT(weir_allreduce(NULL, x, x, 4, WEIR_FLOAT32, WEIR_SUM, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allreduce(comm, NULL, x, 4, WEIR_FLOAT32, WEIR_SUM, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allreduce(comm, x, x + 1, 3, WEIR_FLOAT32, WEIR_SUM, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allreduce(comm, x, x, UINT64_MAX, WEIR_FLOAT32, WEIR_SUM, NULL) ==
         WEIR_ERROR_INVALID);
  /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the mistake */
  EXPECT(weir_allreduce(comm, x, x, 4, (weir_dtype)15, WEIR_SUM, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allreduce(comm, x, x, 4, WEIR_FLOAT32, WEIR_XOR, NULL) == WEIR_ERROR_INVALID);
  EXPECT(strstr(weir_last_error(), "needs an integer type") != NULL);
  EXPECT(weir_alloc(SIZE_MAX, &memory) == WEIR_ERROR_SYSTEM && memory == NULL);
  EXPECT(weir_wait(NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allreduce(comm, NULL, NULL, 0, WEIR_FLOAT32, WEIR_SUM, NULL) == WEIR_OK);
}

/* Rank r's block for rank b is the one number 10 r + b. */
static void test_other_collectives(weir_comm* comm) {
  const int32_t rank = weir_comm_rank(comm);
  const int32_t row[kRanks] = {10 * rank, 10 * rank + 1, 10 * rank + 2};
  const uint64_t ones[kRanks] = {1, 1, 1};
  int32_t got[kRanks] = {0};
  EXPECT(weir_barrier(comm, NULL) == WEIR_OK);
  EXPECT(weir_reduce(comm, row, rank == 1 ? got : NULL, 3, WEIR_INT32, WEIR_MAX, 1, NULL) ==
         WEIR_OK);
  EXPECT(got[2] == (rank == 1 ? 22 : 0));
  EXPECT(weir_reduce_scatter(comm, row, got, 1, WEIR_INT32, WEIR_SUM, NULL) == WEIR_OK);
  EXPECT(got[0] == 30 + 3 * rank);
  EXPECT(weir_broadcast(comm, rank == 2 ? row : NULL, got, 3, WEIR_INT32, 2, NULL) == WEIR_OK);
  EXPECT(got[0] == 20 && got[2] == 22);
  EXPECT(weir_allgather(comm, row, got, 1, WEIR_INT32, NULL) == WEIR_OK);
  EXPECT(got[0] == 0 && got[1] == 10 && got[2] == 20);
  EXPECT(weir_gather(comm, row + 1, rank == 0 ? got : NULL, 1, WEIR_INT32, 0, NULL) == WEIR_OK);
  EXPECT(got[2] == (rank == 0 ? 21 : 20));
  EXPECT(weir_scatter(comm, rank == 1 ? row : NULL, got, 1, WEIR_INT32, 1, NULL) == WEIR_OK);
  EXPECT(got[0] == 10 + rank);
  EXPECT(weir_alltoall(comm, row, got, 1, WEIR_INT32, NULL) == WEIR_OK);
  EXPECT(got[0] == rank && got[2] == 20 + rank);
  got[1] = -1;
  EXPECT(weir_alltoallv(comm, row, ones, got, ones, WEIR_INT32, NULL) == WEIR_OK);
  EXPECT(got[1] == 10 + rank);

  EXPECT(weir_broadcast(comm, row, got, 1, WEIR_INT32, kRanks, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_send(comm, row, 1, WEIR_INT32, -1, 0, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_recv(comm, NULL, 1, WEIR_INT32, 0, 0, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_alltoall(comm, got, got, 1, WEIR_INT32, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_alltoallv(comm, row, NULL, got, ones, WEIR_INT32, NULL) == WEIR_ERROR_INVALID);
  EXPECT(weir_allgather(comm, &got[(rank + 1) % kRanks], got, 1, WEIR_INT32, NULL) ==
         WEIR_ERROR_INVALID);
}

/* Ranks 2 and 0, in that order, swap a long message in a group of their own. */
static void test_messages_in_a_group(weir_comm* comm) {
  static int64_t sent[kCount];
  static int64_t received[kCount];
  const int32_t rank = weir_comm_rank(comm);
  const int32_t twice[2] = {rank, rank};
  weir_comm* group = NULL;
  weir_request* request = NULL;
  EXPECT(weir_comm_group(comm, twice, 2, &group) == WEIR_ERROR_INVALID);
  EXPECT(weir_comm_split(comm, rank == 1 ? -1 : 7, -rank, &group) == WEIR_OK);
  EXPECT((group == NULL) == (rank == 1));
  if (group == NULL) return;
  EXPECT(weir_comm_size(group) == 2 && weir_comm_rank(group) == (rank == 0));
  fill(sent, 0, rank);
  const int32_t peer = 1 - weir_comm_rank(group);
  EXPECT(weir_isend(group, sent, kCount, WEIR_INT64, peer, 9, NULL, &request) == WEIR_OK);
  EXPECT(weir_recv(group, received, kCount, WEIR_INT64, peer, 9, NULL) == WEIR_OK);
  EXPECT(weir_wait(request) == WEIR_OK);
  EXPECT(is_sum(received, 1, 2 - rank));
  EXPECT(weir_comm_destroy(group) == WEIR_OK);
}

/* A caller built against a later header works, unless it asks for something new. */
static void test_grown_options(weir_comm* comm) {
  struct {
    weir_options options;
    uint64_t novelty;
  } grown = {WEIR_OPTIONS_INIT, 0};
  grown.options.struct_size = sizeof grown;
  EXPECT(weir_allreduce(comm, NULL, NULL, 0, WEIR_INT8, WEIR_SUM, &grown.options) == WEIR_OK);
  grown.novelty = 1;
  EXPECT(weir_allreduce(comm, NULL, NULL, 0, WEIR_INT8, WEIR_SUM, &grown.options) ==
         WEIR_ERROR_INVALID);
  grown.options.struct_size = 0;
  EXPECT(weir_allreduce(comm, NULL, NULL, 0, WEIR_INT8, WEIR_SUM, &grown.options) ==
         WEIR_ERROR_INVALID);
}

/* Rank 0 gives up on a collective that nobody else calls, and asks after it too late. */
static void test_request_outlives_communicator(weir_comm* comm) {
  int8_t x = 0;
  weir_request* request = NULL;
  if (weir_comm_rank(comm) == 0) {
    const weir_status started =
        weir_iallreduce(comm, &x, &x, 1, WEIR_INT8, WEIR_SUM, NULL, &request);
    EXPECT(started == WEIR_OK || started == WEIR_ERROR_PEER);
  }
  EXPECT(weir_comm_destroy(comm) == WEIR_OK);
  if (request != NULL) EXPECT(weir_wait(request) != WEIR_OK);
}

static void* wait_for_nobody(void* comm) {
  int ready = 0;
  EXPECT(weir_comm_ready(comm, 60000, &ready) == WEIR_ERROR_ABORTED);
  return NULL;
}

static void test_destroy_wakes_a_waiting_thread(int rank) {
  char job[32];
  EXPECT(snprintf(job, sizeof job, "lonely-%d", rank) > 0);
  weir_config config = WEIR_CONFIG_INIT;
  config.size = 2;
  config.job = job;
  weir_comm* comm = NULL;
  pthread_t thread;
  EXPECT(weir_comm_icreate(&config, &comm) == WEIR_OK);
  EXPECT(pthread_create(&thread, NULL, wait_for_nobody, comm) == 0);
  sleep(1);
  EXPECT(weir_comm_destroy(comm) == WEIR_OK);
  EXPECT(pthread_join(thread, NULL) == 0);
}

static void test_receiving_from_any_rank(weir_comm* comm) {
  int32_t word = weir_comm_rank(comm);
  int32_t source = -1;
  weir_options options = WEIR_OPTIONS_INIT;
  options.source = &source;
  EXPECT(weir_send(comm, &word, 1, WEIR_INT32, WEIR_ANY_SOURCE, 5, NULL) == WEIR_ERROR_INVALID);
  if (word != 0) EXPECT(weir_send(comm, &word, 1, WEIR_INT32, 0, 5, NULL) == WEIR_OK);
  for (int32_t left = word == 0 ? 1 + 2 : 0; left > 0; left -= source) {
    EXPECT(weir_recv(comm, &word, 1, WEIR_INT32, WEIR_ANY_SOURCE, 5, &options) == WEIR_OK);
    EXPECT(word == source && source > 0);
  }
}

/* Rank 1 leaves a group after one collective. */
static void test_shrinking(weir_comm* comm) {
  weir_comm* group = NULL;
  weir_comm* shrunk = NULL;
  int32_t ranks[kRanks] = {0};
  uint64_t finished = 0;
  EXPECT(weir_comm_split(comm, 0, 0, &group) == WEIR_OK && weir_barrier(group, NULL) == WEIR_OK);
  EXPECT(weir_comm_survivors(group, ranks, NULL) == WEIR_ERROR_INVALID);
  if (weir_comm_rank(comm) != 1) {
    EXPECT(weir_barrier(group, NULL) == WEIR_ERROR_PEER && weir_comm_finished(group) == 1);
    EXPECT(weir_last_error_ranks(NULL, 0) == 1);
    EXPECT(weir_last_error_ranks(ranks, kRanks) == 1 && ranks[0] == 1);
    EXPECT(weir_comm_shrink(group, NULL, 1, &shrunk) == WEIR_ERROR_INVALID);
    EXPECT(weir_comm_shrink(group, NULL, 0, &shrunk) == WEIR_OK && weir_comm_size(shrunk) == 2);
    EXPECT(weir_comm_survivors(shrunk, ranks, &finished) == WEIR_OK);
    EXPECT(ranks[0] == 0 && ranks[1] == 2 && finished == 1);
    EXPECT(weir_barrier(shrunk, NULL) == WEIR_OK);
  }
  EXPECT(weir_comm_destroy(group) == WEIR_OK && weir_comm_destroy(shrunk) == WEIR_OK);
}

int main(void) {
  const weir_config config = WEIR_CONFIG_INIT;
  weir_comm* comm = NULL;
  EXPECT(weir_comm_create(&config, &comm) == WEIR_OK);
  test_memory_kinds(comm);
  test_requests(comm);
  test_other_collectives(comm);
  test_messages_in_a_group(comm);
  test_receiving_from_any_rank(comm);
  test_shrinking(comm);
  test_bad_arguments(comm);
  test_grown_options(comm);
  test_destroy_wakes_a_waiting_thread(weir_comm_rank(comm));
  test_request_outlives_communicator(comm);
  return puts("ok") < 0;
}
