/* The loop that the Weir and MPI ranks time. timed_loop.py has the same one.
 *
 * Each argument is BYTES,WARMUPS,ITERATIONS,IDLE_MICROSECONDS,COLLECTIVE, where BYTES is the size
 * of a rank's larger buffer. For each, rank 0 prints "times" and then every call's microseconds,
 * averaged over the ranks. The first warm-up's result is checked. */
#ifndef WEIR_TIMED_LOOP_H
#define WEIR_TIMED_LOOP_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum collective { ALLREDUCE, BROADCAST, ALLGATHER, REDUCE_SCATTER, ALLTOALL, COLLECTIVES };

/* The first two collectives work in place, on one block. The others have a block for each rank. */
struct call {
  enum collective collective;
  float* input;
  float* output;
  size_t count; /* in one block */
};

struct library {
  int rank;
  int ranks;
  float* (*allocate)(size_t count);
  void (*release)(void* tensor);
  void (*run)(const struct call* call); /* a broadcast is from rank 0 */
};

static void require(int condition, const char* problem) {
  if (condition) return;
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static float* allocate_ordinary(size_t count) { return malloc(count * sizeof(float)); }

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static enum collective collective_named(const char* name) {
  const char* const names[] = {"allreduce", "broadcast", "allgather", "reduce-scatter", "alltoall"};
  enum collective found = ALLREDUCE;
  while (found < COLLECTIVES && strcmp(name, names[found]) != 0) ++found;
  require(found < COLLECTIVES, "no collective has that name");
  return found;
}

static float input_of(size_t rank, size_t index) { return (float)(index % 127 + rank); }

static float expected(const struct library* library, const struct call* call, size_t index) {
  const size_t ranks = (size_t)library->ranks;
  const size_t own_block = (size_t)library->rank * call->count;
  switch (call->collective) {
    case BROADCAST:
      return input_of(0, index);
    case ALLGATHER:
      return input_of(index / call->count, index % call->count);
    case ALLTOALL:
      return input_of(index / call->count, own_block + index % call->count);
    default:
      index += call->collective == REDUCE_SCATTER ? own_block : 0;
      return (float)ranks * input_of(0, index) + (float)(ranks * (ranks - 1) / 2);
  }
}

/* Makes the buffers, and checks one call. */
static struct call first_call(const struct library* library, enum collective collective,
                              size_t floats) {
  const int is_in_place = collective <= BROADCAST;
  const size_t count = is_in_place ? floats : floats / (size_t)library->ranks;
  const size_t all = is_in_place ? count : count * (size_t)library->ranks;
  const size_t inputs = collective == ALLGATHER ? count : all;
  const size_t outputs = collective == REDUCE_SCATTER ? count : all;
  float* const input = library->allocate(inputs);
  const struct call call = {collective, input, is_in_place ? input : library->allocate(outputs),
                            count};
  require(call.input != NULL && call.output != NULL, "there is no memory for the tensor");
  for (size_t i = 0; i < inputs; ++i) input[i] = input_of((size_t)library->rank, i);
  library->run(&call);
  for (size_t i = 0; i < outputs; ++i)
    require(call.output[i] == expected(library, &call, i), "a result is wrong");
  return call;
}

static void sum(const struct library* library, float* tensor, size_t count) {
  const struct call call = {ALLREDUCE, tensor, tensor, count};
  library->run(&call);
}

static void time_case(const struct library* library, const char* text) {
  size_t bytes = 0;
  size_t warmups = 0;
  size_t iterations = 0;
  long idle = 0;
  char name[16] = "";
  require(sscanf(text, "%zu,%zu,%zu,%ld,%15s", &bytes, &warmups, &iterations, &idle, name) == 5,
          "a case is BYTES,WARMUPS,ITERATIONS,IDLE_MICROSECONDS,COLLECTIVE, like "
          "4096,10,100,0,allreduce");
  const struct timespec nap = {idle / 1000000, idle % 1000000 * 1000};
  float* const times = calloc(iterations, sizeof(float));
  require(times != NULL, "there is no memory for the times");

  const struct call call = first_call(library, collective_named(name), bytes / sizeof(float));
  for (size_t i = 1; i < warmups; ++i) library->run(&call);
  sum(library, times, 1); /* as a barrier */
  for (size_t i = 0; i < iterations; ++i) {
    if (idle > 0) nanosleep(&nap, NULL);
    const double start = microseconds();
    library->run(&call);
    times[i] = (float)((microseconds() - start) / library->ranks);
  }
  sum(library, times, iterations);
  if (library->rank == 0) {
    printf("times");
    for (size_t i = 0; i < iterations; ++i) printf(" %.2f", times[i]);
    printf("\n");
  }
  free(times);
  if (call.output != call.input) library->release(call.output);
  library->release(call.input);
}

#endif
