/* Sums each rank's number.
 *
 *     cc sum.c $(pkg-config --cflags --libs weir) -o sum && weir run -n 4 -- ./sum
 */
#include <stdio.h>
#include <weir.h>

int main(void) {
  weir_comm* comm = NULL;
  int failed = weir_comm_create(NULL, &comm);
  if (!failed) {
    float x = (float)weir_comm_rank(comm);
    failed = weir_allreduce(comm, &x, &x, 1, WEIR_FLOAT32, WEIR_SUM, NULL);
    if (!failed) printf("%g\n", x);
  }
  if (failed) fprintf(stderr, "%s\n", weir_last_error());
  weir_comm_destroy(comm);
  return failed;
}
