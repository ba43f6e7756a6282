/* One rank of the Weir contender. It takes "shared" or "ordinary", and then timed_loop.h's cases.
 */
#include <string.h>

#include "host/client/weir.h"
#include "tools/compare/timed_loop.h"

static weir_comm* comm;

static void succeed(weir_status status) {
  if (status != WEIR_OK) require(0, weir_last_error());
}

static float* allocate_shared(size_t count) {
  void* memory = NULL;
  succeed(weir_alloc(count * sizeof(float), &memory));
  return memory;
}

static void release_shared(void* tensor) { succeed(weir_free(tensor)); }

static weir_status try_to_run(const struct call* call) {
  const float* const input = call->input;
  float* const output = call->output;
  switch (call->collective) {
    case BROADCAST:
      return weir_broadcast(comm, input, output, call->count, WEIR_FLOAT32, 0, NULL);
    case ALLGATHER:
      return weir_allgather(comm, input, output, call->count, WEIR_FLOAT32, NULL);
    case REDUCE_SCATTER:
      return weir_reduce_scatter(comm, input, output, call->count, WEIR_FLOAT32, WEIR_SUM, NULL);
    case ALLTOALL:
      return weir_alltoall(comm, input, output, call->count, WEIR_FLOAT32, NULL);
    default:
      return weir_allreduce(comm, input, output, call->count, WEIR_FLOAT32, WEIR_SUM, NULL);
  }
}

static void run(const struct call* call) { succeed(try_to_run(call)); }

int main(int argc, char** argv) {
  const int shares = argc > 1 && strcmp(argv[1], "shared") == 0;
  succeed(weir_comm_create(NULL, &comm));
  const struct library weir = {weir_comm_rank(comm), weir_comm_size(comm),
                               shares ? allocate_shared : allocate_ordinary,
                               shares ? release_shared : free, run};
  for (int i = 2; i < argc; ++i) time_case(&weir, argv[i]);
  succeed(weir_comm_destroy(comm));
  return 0;
}
