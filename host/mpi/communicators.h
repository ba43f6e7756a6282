// The job behind each MPI communicator. Any thread; MPI lets only one at a time use a
// communicator for collectives, and no lock is held while ranks wait for each other.
#pragma once

#include <variant>

#include "host/mpi/join.h"
#include "host/mpi/tally.h"

namespace weir::mpi {

// The communicator's job, or why it has none. The first call for a communicator is collective. The
// job is left when the communicator is freed.
std::variant<const Job*, Choice> job_of(MPI_Comm comm);

// For communicators that were never freed. It makes no call into MPI.
void leave_all_jobs();

}  // namespace weir::mpi
