/* The loop that the Weir and MPI ranks time. gloo_rank.py has the same one.
 *
 * Each argument is BYTES,WARMUPS,ITERATIONS,IDLE_MICROSECONDS. For each, rank 0 prints "times" and
 * then every call's microseconds, averaged over the ranks. The first warm-up's sum is checked. */
#ifndef WEIR_TIMED_LOOP_H
#define WEIR_TIMED_LOOP_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct library {
  int rank;
  int ranks;
  float* (*allocate)(size_t count);
  void (*release)(void* tensor);
  void (*sum)(float* tensor, size_t count);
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

static void check_one_sum(const struct library* library, float* tensor, size_t count) {
  const int ranks = library->ranks;
  int is_right = 1;
  for (size_t i = 0; i < count; ++i) tensor[i] = (float)((int)(i % 128) + library->rank);
  library->sum(tensor, count);
  for (size_t i = 0; i < count; ++i)
    is_right &= tensor[i] == (float)((int)(i % 128) * ranks + ranks * (ranks - 1) / 2);
  require(is_right, "a sum is wrong");
}

static void time_case(const struct library* library, const char* text) {
  size_t bytes = 0;
  size_t warmups = 0;
  size_t iterations = 0;
  long idle = 0;
  require(sscanf(text, "%zu,%zu,%zu,%ld", &bytes, &warmups, &iterations, &idle) == 4,
          "a case is BYTES,WARMUPS,ITERATIONS,IDLE_MICROSECONDS, like 4096,10,100,0");
  const struct timespec nap = {idle / 1000000, idle % 1000000 * 1000};
  const size_t count = bytes / sizeof(float);
  float* const tensor = library->allocate(count);
  float* const times = calloc(iterations, sizeof(float));
  require(tensor != NULL && times != NULL, "there is no memory for the tensor");

  check_one_sum(library, tensor, count);
  for (size_t i = 1; i < warmups; ++i) library->sum(tensor, count);
  library->sum(times, 1); /* as a barrier */
  for (size_t i = 0; i < iterations; ++i) {
    if (idle > 0) nanosleep(&nap, NULL);
    const double start = microseconds();
    library->sum(tensor, count);
    times[i] = (float)((microseconds() - start) / library->ranks);
  }
  library->sum(times, iterations);
  if (library->rank == 0) {
    printf("times");
    for (size_t i = 0; i < iterations; ++i) printf(" %.2f", times[i]);
    printf("\n");
  }
  free(times);
  library->release(tensor);
}

#endif
