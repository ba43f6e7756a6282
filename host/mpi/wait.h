// Waiting for Weir without stalling MPI. Any thread that may call MPI.
#pragma once

#include "host/client/weir.h"

namespace weir::mpi {

// weir_wait, while this rank's pending MPI messages move on: another rank may need one of them
// before it can enter the collective.
weir_status wait_with_progress(weir_request* request);

}  // namespace weir::mpi
