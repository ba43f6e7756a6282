// Counts which way each MPI_Allreduce went, and why. Any thread.
#pragma once

#include <cstdint>

namespace weir::mpi {

// Taken by Weir, or the reason why it was passed on to MPI.
enum class Choice : uint8_t {
  kTaken,
  kEmpty,
  kType,
  kOp,
  kOneRank,
  kIntercommunicator,
  kNotJoined,
  kInvalid,
};

void tally(Choice choice, uint64_t bytes);

// Prints the counts if WEIR_MPI_REPORT is set. It is not collective, since ranks' settings may
// differ.
void report_tally(int world_rank);

}  // namespace weir::mpi
