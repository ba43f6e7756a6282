/* As if built with a later header. It sets a field that the library lacks, and then leaves it zero.
 */
#include <stdio.h>

#include "weir.h"

static void report(weir_status status) { printf("%d %s\n", status, weir_last_error()); }

int main(void) {
  struct {
    weir_config known;
    char later[1000];
  } config = {{.struct_size = sizeof config}, {[999] = 1}};
  struct {
    weir_options known;
    char later[1000];
  } options = {{.struct_size = sizeof options}, {[999] = 1}};
  weir_comm* comm = NULL;
  const int32_t input = 7;
  int32_t output = 0;

  report(weir_comm_create(&config.known, &comm));
  config.later[999] = 0;
  if (weir_comm_create(&config.known, &comm) != WEIR_OK) return 1;

  report(weir_allreduce(comm, &input, &output, 1, WEIR_INT32, WEIR_SUM, &options.known));
  options.later[999] = 0;
  if (weir_allreduce(comm, &input, &output, 1, WEIR_INT32, WEIR_SUM, &options.known) != WEIR_OK)
    return 1;
  printf("%d\n", output);
  return weir_comm_destroy(comm);
}
