#include "host/mpi/wait.h"

#include <mpi.h>

namespace weir::mpi {
namespace {

constexpr uint64_t kPauseMs = 1;
// One turn of MPI's engine may move only one fragment of a large message.
constexpr int kTurnsPerPause = 8;

// Testing a request that is never done turns MPI's progress engine. MPI_Iprobe would not do: Open
// MPI skips the engine when the probe finds a message.
class ProgressEngine {
 public:
  ProgressEngine() {
    const auto query = [](void*, MPI_Status* status) { return status->MPI_ERROR = MPI_SUCCESS; };
    const auto release = [](void*) -> int { return MPI_SUCCESS; };
    const auto cancel = [](void*, int) -> int { return MPI_SUCCESS; };
    PMPI_Grequest_start(query, release, cancel, nullptr, &request_);
  }
  ProgressEngine(const ProgressEngine&) = delete;
  ProgressEngine& operator=(const ProgressEngine&) = delete;

  ~ProgressEngine() {
    if (request_ == MPI_REQUEST_NULL) return;
    PMPI_Grequest_complete(request_);
    PMPI_Wait(&request_, MPI_STATUS_IGNORE);
  }

  void turn() {
    int done = 0;
    PMPI_Test(&request_, &done, MPI_STATUS_IGNORE);
  }

 private:
  MPI_Request request_ = MPI_REQUEST_NULL;
};

// A failure counts as done: weir_wait then reports it.
bool is_done_after_pause(weir_request* request) {
  int done = 0;
  return weir_test_for(request, kPauseMs, &done) != WEIR_OK || done != 0;
}

}  // namespace

weir_status wait_with_progress(weir_request* request) {
  if (!is_done_after_pause(request)) {
    ProgressEngine engine;
    do {
      for (int turn = 0; turn < kTurnsPerPause; ++turn) engine.turn();
    } while (!is_done_after_pause(request));
  }
  return weir_wait(request);
}

}  // namespace weir::mpi
