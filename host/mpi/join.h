// Makes a Weir job of an MPI communicator: on all of its ranks, or on none.
#pragma once

#include <mpi.h>

#include <memory>
#include <string>

#include "host/client/weir.h"

namespace weir::mpi {

struct Job {
  std::unique_ptr<weir_comm, weir_status (*)(weir_comm*)> comm{nullptr, weir_comm_destroy};
  bool is_reproducible = true;
};

// Collective over this intracommunicator. If any rank cannot join, every rank gets null, and rank
// 0 prints the reason.
std::shared_ptr<Job> join(MPI_Comm comm);

// A program may make thousands of communicators, which all have the same trouble.
void warn_once(const std::string& text);

}  // namespace weir::mpi
