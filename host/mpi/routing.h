// Sends each call through Weir, or passes it on to the MPI library. Any thread.
//
// All ranks must choose alike. So the choice depends only on what MPI requires to be the same on
// all of them, and on what they have agreed. It never depends on one rank's buffers or settings.
#pragma once

#include "host/mpi/call.h"

namespace weir::mpi {

// Both return an MPI error code, and have run the communicator's error handler for any other than
// MPI_SUCCESS.
int route(const Call& call);

// For a communicator that has just been made. A non-blocking call cannot join Weir, so if Weir is
// to take all calls, the ranks join now. A child costs nothing unless its parent takes all.
int prepare(MPI_Comm comm, MPI_Comm parent = MPI_COMM_NULL);

}  // namespace weir::mpi
