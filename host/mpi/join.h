// Makes a Weir job of an MPI communicator: on all of its ranks, or on none.
#pragma once

#include <mpi.h>

#include <memory>

#include "host/client/weir.h"

namespace weir::mpi {

struct Job {
  std::unique_ptr<weir_comm, weir_status (*)(weir_comm*)> comm{nullptr, weir_comm_destroy};
  bool is_reproducible = true;
};

// A collective of this intracommunicator. If any rank cannot join, no rank's job has a `comm`,
// and rank 0 says why.
Job join(MPI_Comm comm);

}  // namespace weir::mpi
