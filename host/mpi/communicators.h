// What Weir keeps for each MPI intracommunicator. Any thread; MPI lets only one at a time use a
// communicator for collectives, and no lock is held while ranks wait for each other.
#pragma once

#include <map>
#include <optional>
#include <variant>

#include "host/mpi/chooser.h"
#include "host/mpi/join.h"

namespace weir::mpi {

class Communicator {
 public:
  // Collective.
  explicit Communicator(MPI_Comm comm);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // All ranks have WEIR_MPI_TAKE=all.
  bool takes_all() const { return takes_all_; }
  // Sizes within a factor of two share one. MPI_Iallreduce goes by that of MPI_Allreduce.
  Chooser& chooser(Function function, uint64_t bytes);

  // The first call is collective. Null if the ranks could not join.
  const std::shared_ptr<Job>& job();
  bool has_tried_to_join() const { return job_.has_value(); }

 private:
  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  bool takes_all_ = false;
  std::map<std::pair<Function, int>, Chooser> choosers_;
  std::optional<std::shared_ptr<Job>> job_;
};

// Its Communicator, or why it has none. Making one is collective, so only a call that `may_block`
// does it. It goes when the communicator is freed.
std::variant<Communicator*, Choice> find_communicator(MPI_Comm comm, bool may_block);

bool is_mpi_running();

// For communicators that were never freed. It makes no call into MPI.
void forget_all_communicators();

}  // namespace weir::mpi
