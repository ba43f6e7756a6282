/* Weir: collectives that are summed in the network.
 *
 * Every call returns a status and never throws, aborts or prints; weir_last_error() explains a
 * failure. All calls are safe from any thread, but the ranks of a job must start their collectives
 * in the same order. Once a collective has failed, so do all later ones on its communicator, and
 * the contents of their output buffers are undefined. After WEIR_ERROR_UNREACHABLE, free such a
 * buffer if it is from weir_alloc: an agent that was only frozen may still finish a burst into it.
 *
 * Structs can grow: begin from their _INIT macro, and a zero field always means the default.
 */
#ifndef WEIR_H
#define WEIR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_comm weir_comm;
typedef struct weir_request weir_request;

typedef enum weir_status {
  WEIR_OK = 0,
  WEIR_ERROR_INVALID = 1,     /* a bad argument or setting; nothing was started */
  WEIR_ERROR_SYSTEM = 2,      /* out of memory, descriptors or threads */
  WEIR_ERROR_UNREACHABLE = 3, /* the agent or the switch is missing or silent */
  WEIR_ERROR_REFUSED = 4,     /* the agent or the switch would not take the job */
  WEIR_ERROR_MISMATCH = 5,    /* ranks disagree on a collective, the job's size or the MTU */
  WEIR_ERROR_PEER = 6,        /* another rank died or left */
  WEIR_ERROR_ABORTED = 7,     /* some rank called weir_comm_abort */
  WEIR_ERROR_TIMEOUT = 8
} weir_status;

typedef enum weir_dtype {
  WEIR_INT8 = 0,
  WEIR_UINT8 = 1,
  WEIR_INT16 = 2,
  WEIR_UINT16 = 3,
  WEIR_INT32 = 4,
  WEIR_UINT32 = 5,
  WEIR_INT64 = 6,
  WEIR_UINT64 = 7,
  WEIR_FLOAT16 = 8, /* this and bfloat16 accumulate in float32, and are rounded once */
  WEIR_BFLOAT16 = 9,
  WEIR_FLOAT32 = 10,
  WEIR_FLOAT64 = 11
} weir_dtype;

typedef enum weir_op {
  WEIR_SUM = 0, /* integers wrap */
  WEIR_AVG = 1, /* for integers, the wrapped sum divided toward zero */
  WEIR_PROD = 2,
  WEIR_MIN = 3, /* min and max keep NaN */
  WEIR_MAX = 4,
  WEIR_AND = 5, /* bitwise, for integers only */
  WEIR_OR = 6,
  WEIR_XOR = 7
} weir_op;

typedef struct weir_config {
  size_t struct_size;
  int32_t rank;        /* read only if size is set */
  int32_t size;        /* default: RANK and WORLD_SIZE, or Open MPI's, MPICH's or Slurm's */
  const char* job;     /* default: WEIR_JOB */
  const char* tenant;  /* default: WEIR_TENANT */
  const char* dir;     /* the folder of agents' sockets; default: WEIR_DIR */
  const char* host;    /* default: WEIR_HOST, else the only agent, else by rank */
  uint64_t timeout_ms; /* for joining and each collective; default: WEIR_TIMEOUT, or 30 minutes */
} weir_config;
#define WEIR_CONFIG_INIT {sizeof(weir_config), 0, 0, NULL, NULL, NULL, NULL, 0}

/* The same bits on every run, whatever the loss or order: ranks are added in rank order. */
#define WEIR_REPRODUCIBLE 1U

typedef struct weir_options {
  size_t struct_size;
  uint64_t flags;
  uint64_t timeout_ms; /* default: the communicator's */
} weir_options;
#define WEIR_OPTIONS_INIT {sizeof(weir_options), 0, 0}

const char* weir_version(void);

/* Why this thread's latest failed call failed. Valid until its next failure. */
const char* weir_last_error(void);

/* Joins a job, and waits for all its ranks. `config` may be NULL. */
weir_status weir_comm_create(const weir_config* config, weir_comm** comm);

/* The same in two steps: start joining, then wait at most `wait_ms` at a time until *ready.
 * After a successful weir_comm_icreate, destroy the communicator whatever follows. */
weir_status weir_comm_icreate(const weir_config* config, weir_comm** comm);
weir_status weir_comm_ready(weir_comm* comm, uint64_t wait_ms, int* ready);

/* -1 for NULL. */
int32_t weir_comm_rank(const weir_comm* comm);
int32_t weir_comm_size(const weir_comm* comm);

/* Fails all unfinished collectives, here and on the other ranks. It needs no peer, and it wakes
 * any thread that waits. The communicator must still be destroyed. */
weir_status weir_comm_abort(weir_comm* comm);

/* Leaves the job; the other ranks can finish what this one has finished. With collectives still
 * in flight it aborts, which wakes any thread that waits. No call may begin after it. NULL is
 * allowed. */
weir_status weir_comm_destroy(weir_comm* comm);

/* Zeroed memory that agents read and write in place, for any communicator of this process. Any
 * other memory works too, at the cost of a copy each way. Freeing waits for no collective: the
 * memory goes when the last one that uses it ends. A forked child must allocate its own. */
weir_status weir_alloc(size_t bytes, void** memory);
weir_status weir_free(void* memory);

/* `output` may be `input`, but may not otherwise overlap it. `options` may be NULL. */
weir_status weir_allreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, weir_op op, const weir_options* options);

/* Starts the same, and returns. It makes progress without further calls. Leave both buffers alone
 * until the request is done. */
weir_status weir_iallreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype dtype, weir_op op, const weir_options* options,
                            weir_request** request);

/* Waits, returns the collective's status, and frees the request. Call it once for each request,
 * in any order, before or after the communicator is destroyed. */
weir_status weir_wait(weir_request* request);

/* Sets *done if weir_wait would return at once, after waiting not at all or at most `wait_ms`. */
weir_status weir_test(weir_request* request, int* done);
weir_status weir_test_for(weir_request* request, uint64_t wait_ms, int* done);

#ifdef __cplusplus
}
#endif

#endif
