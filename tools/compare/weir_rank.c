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

static void sum(float* tensor, size_t count) {
  succeed(weir_allreduce(comm, tensor, tensor, count, WEIR_FLOAT32, WEIR_SUM, NULL));
}

int main(int argc, char** argv) {
  const int shares = argc > 1 && strcmp(argv[1], "shared") == 0;
  succeed(weir_comm_create(NULL, &comm));
  const struct library weir = {weir_comm_rank(comm), weir_comm_size(comm),
                               shares ? allocate_shared : allocate_ordinary,
                               shares ? release_shared : free, sum};
  for (int i = 2; i < argc; ++i) time_case(&weir, argv[i]);
  succeed(weir_comm_destroy(comm));
  return 0;
}
