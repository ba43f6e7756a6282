// Keeps MPI and Weir both moving while a program waits for either. Any thread.
#pragma once

#include <memory>

#include "host/mpi/operation.h"

namespace weir::mpi {

// Finishes the operation. Meanwhile this rank's pending MPI messages keep progressing: another rank
// may need one of them before it can enter the collective.
void wait(Operation& operation);

// A request that completes with the operation, in any of MPI's waits and tests.
MPI_Request make_request(std::unique_ptr<Operation> operation);

}  // namespace weir::mpi
