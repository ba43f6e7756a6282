// Decides whether Weir or the MPI library is faster, for one communicator's calls of one function
// and size. For one thread at a time.
//
// No fixed rule could know how fast either one's network is, so it times a few of the program's own
// calls each way. All ranks make the same calls and are given the same times, so they choose alike.
#pragma once

#include <vector>

#include "common/base/time.h"
#include "host/mpi/call.h"

namespace weir::mpi {

class Chooser {
 public:
  enum class Way : uint8_t { kUntried, kTimeMpi, kTimeWeir, kMpi, kWeir };

  // Counts a blocking call, and says what to do with it.
  Way next(Function function, uint64_t bytes);
  // After kTimeMpi or kTimeWeir: how long the call took on the slowest rank.
  void note(Duration time);
  Way way() const { return way_; }

 private:
  Way way_ = Way::kUntried;
  uint64_t calls_ = 0;
  size_t timed_calls_ = 0;  // each way
  std::vector<Duration> times_;
  Duration mpi_time_{};
};

}  // namespace weir::mpi
