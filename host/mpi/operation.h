// An MPI collective while Weir runs it. For one thread at a time.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "host/mpi/communicators.h"
#include "host/mpi/reduction.h"

namespace weir::mpi {

// A call that Weir can take.
struct Takeable {
  uint64_t bytes = 0;  // of the whole input of a reduction, or the whole output of another call
  std::optional<Reduction> reduction;
};

// It goes only by what MPI requires to be the same on all ranks, never by a buffer.
std::variant<Takeable, Choice> examine(const Call& call, int ranks);

class Operation {
 public:
  // Starts the call. The communicator must have a job. Throws a CallError.
  Operation(const Call& call, const Takeable& takeable, Communicator& communicator);

  // Whether `finish` would return at once, after waiting at most that long.
  bool test(uint64_t wait_ms);
  // Throws a CallError. It is too late to fall back: other ranks may have returned, and the input
  // may be overwritten.
  void finish();

 private:
  using Request = std::unique_ptr<weir_request, weir_status (*)(weir_request*)>;

  void start_reduction(const Reduction& reduction, uint64_t bytes);
  void start_reduce_scatter(const uint8_t* input, const Reduction& reduction);
  void start_broadcast(uint64_t bytes);
  void start_allgather(uint64_t bytes);
  uint8_t* packed_output(uint64_t bytes, MPI_Count count);
  void start(auto function, auto... arguments);

  Call call_;
  int rank_;
  int ranks_;
  std::shared_ptr<Job> job_;  // the program may free its communicator first
  weir_options options_ = WEIR_OPTIONS_INIT;
  std::vector<uint8_t> input_copy_;
  std::vector<uint8_t> output_copy_;
  std::function<void()> deliver_;  // from `output_copy_`
  std::vector<Request> requests_;  // last, so that they end before their buffers go
};

}  // namespace weir::mpi
