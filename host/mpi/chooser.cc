#include "host/mpi/chooser.h"

#include <algorithm>
#include <utility>

namespace weir::mpi {
namespace {

// Joining and timing take some milliseconds. They begin once the calls have taken far longer than
// that, as far as their number and size can tell.
constexpr uint64_t kCallsBeforeTiming = 1000;
constexpr uint64_t kBytesBeforeTiming = uint64_t{64} << 20;

// Short calls vary more, and cost less to time.
size_t timed_calls_for(uint64_t bytes) { return bytes < uint64_t{4} << 20 ? 16 : 4; }

// Weir is not even tried against this.
constexpr Duration kUnbeatable = std::chrono::microseconds(10);

// MPI lets most ranks of a small broadcast or reduce run ahead, and Weir makes them wait for all.
// Timing single calls would not show that cost.
constexpr uint64_t kLeastRootedBytes = uint64_t{64} << 10;

}  // namespace

Chooser::Way Chooser::next(Function function, uint64_t bytes) {
  if (way_ != Way::kUntried) return way_;
  const bool is_rooted = function == Function::kBcast || function == Function::kReduce;
  if (is_rooted && bytes < kLeastRootedBytes) {
    way_ = Way::kMpi;
  } else if (calls_ >= kCallsBeforeTiming || calls_ * bytes >= kBytesBeforeTiming) {
    way_ = Way::kTimeMpi;
    timed_calls_ = timed_calls_for(bytes);
  }
  ++calls_;
  return way_;
}

void Chooser::note(Duration time) {
  times_.push_back(time);
  if (times_.size() < timed_calls_) return;
  // The first call only warms up.
  std::sort(times_.begin() + 1, times_.end());
  const Duration median = std::exchange(times_, {})[timed_calls_ / 2];
  if (way_ == Way::kTimeMpi) {
    mpi_time_ = median;
    way_ = median < kUnbeatable ? Way::kMpi : Way::kTimeWeir;
  } else {
    // A narrow win may be noise.
    way_ = 5 * median < 4 * mpi_time_ ? Way::kWeir : Way::kMpi;
  }
}

}  // namespace weir::mpi
