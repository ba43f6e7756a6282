// Counts which way each call went, and why. Any thread.
#pragma once

#include "host/mpi/call.h"

namespace weir::mpi {

// Whether WEIR_MPI_REPORT is set. It may differ between ranks.
bool is_reporting();
void tally(Function function, Choice choice, uint64_t bytes);
void report_tally(int world_rank);

}  // namespace weir::mpi
