// The two MPI functions that libweir-mpi replaces. Nothing runs until one of them is called, so
// the library is harmless in the shells and launchers that inherit LD_PRELOAD.
//
// Whether Weir takes a call depends only on what MPI requires to be the same on all ranks, and on
// their vote when they joined. It never depends on a buffer or on one rank's settings.
#include "host/mpi/communicators.h"
#include "host/mpi/errors.h"
#include "host/mpi/reduction.h"

namespace weir::mpi {
namespace {

constexpr uint64_t kPauseMs = 1;
// One poll of MPI's progress engine may move only one fragment of a large message.
constexpr int kPollsPerPause = 8;

// Polls MPI's progress engine by testing a request that never completes. MPI_Iprobe would not do:
// Open MPI skips the engine when the probe finds a message.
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

  void poll() {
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

// weir_wait, but this rank's pending MPI messages keep progressing: another rank may need one of
// them before it can enter the collective.
weir_status wait_with_progress(weir_request* request) {
  if (!is_done_after_pause(request)) {
    ProgressEngine engine;
    do {
      for (int i = 0; i < kPollsPerPause; ++i) engine.poll();
    } while (!is_done_after_pause(request));
  }
  return weir_wait(request);
}

struct Call {
  const void* input;
  void* output;
  int count;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Comm comm;

  // Only for a call that is known to be valid.
  uint64_t bytes() const {
    MPI_Count size = 0;
    PMPI_Type_size_x(type, &size);
    return static_cast<uint64_t>(count) * static_cast<uint64_t>(size);
  }
};

bool is_mpi_running() {
  int initialized = 0;
  int finalized = 0;
  PMPI_Initialized(&initialized);
  PMPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

int pass_on(const Call& call, Choice reason) {
  const int code =
      PMPI_Allreduce(call.input, call.output, call.count, call.type, call.op, call.comm);
  tally(reason, code == MPI_SUCCESS ? call.bytes() : 0);
  return code;
}

void check_buffers(const Call& call) {
  if (call.input == nullptr || call.output == nullptr || call.output == MPI_IN_PLACE) {
    throw CallError(MPI_ERR_BUFFER, "a buffer is NULL, or the receive buffer is MPI_IN_PLACE");
  }
  // Open MPI lets a single element pass, and programs rely on that.
  if (call.input == call.output && call.count > 1) {
    throw CallError(MPI_ERR_BUFFER, "both buffers are the same; use MPI_IN_PLACE");
  }
}

void take(const Call& call, const Reduction& reduction, const Job& job) {
  check_buffers(call);
  const void* input = call.input == MPI_IN_PLACE ? call.output : call.input;
  if (reduction.is_logical) {
    write_truth_values(reduction, input, call.output);
    input = call.output;
  }
  weir_options options = WEIR_OPTIONS_INIT;
  if (job.is_reproducible && reduction.depends_on_order()) options.flags = WEIR_REPRODUCIBLE;
  weir_request* request = nullptr;
  weir_status status = weir_iallreduce(job.comm.get(), input, call.output, reduction.count,
                                       reduction.dtype, reduction.op, &options, &request);
  if (status == WEIR_OK) status = wait_with_progress(request);
  // It is too late to fall back: other ranks may have returned, and the input may be overwritten.
  if (status != WEIR_OK) {
    throw CallError(status == WEIR_ERROR_INVALID ? MPI_ERR_BUFFER : MPI_ERR_OTHER,
                    weir_last_error());
  }
  tally(Choice::kTaken, call.bytes());
}

int allreduce(const Call& call) {
  if (!is_mpi_running() || call.comm == MPI_COMM_NULL) return pass_on(call, Choice::kInvalid);
  const auto reduction = translate(call.count, call.type, call.op);
  if (const auto* reason = std::get_if<Choice>(&reduction)) return pass_on(call, *reason);
  const auto job = job_of(call.comm);
  if (const auto* reason = std::get_if<Choice>(&job)) return pass_on(call, *reason);
  take(call, std::get<Reduction>(reduction), *std::get<const Job*>(job));
  return MPI_SUCCESS;
}

// An MPI error code cannot carry the cause, and the default handler aborts, so print the cause
// first.
int raise_error(MPI_Comm comm, int code, const char* cause) {
  print_line(fmt::format("MPI_Allreduce failed: {}", cause));
  PMPI_Comm_call_errhandler(comm, code);
  return code;
}

}  // namespace
}  // namespace weir::mpi

using namespace weir::mpi;  // NOLINT(google-build-using-namespace): the C names must be global

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  try {
    return allreduce({sendbuf, recvbuf, count, datatype, op, comm});
  } catch (const MpiFailed& failure) {
    return failure.code;
  } catch (const CallError& error) {
    return raise_error(comm, error.code(), error.what());
  } catch (const std::bad_alloc& error) {
    // Anything else was thrown by the program's own error handler or op, and is the program's.
    return raise_error(comm, MPI_ERR_NO_MEM, error.what());
  }
}

int MPI_Finalize() {
  if (!is_mpi_running()) return PMPI_Finalize();
  int world_rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  // Finalize before leaving the jobs: it runs the program's callbacks, which may still reduce.
  const int code = PMPI_Finalize();
  leave_all_jobs();
  report_tally(world_rank);
  return code;
}
