#include "host/mpi/progress.h"

#include <list>
#include <mutex>
#include <span>

#include "host/mpi/errors.h"

#ifdef OPEN_MPI
// Open MPI calls the function in each turn of its progress engine. No header of MPI's declares it.
extern "C" int opal_progress_register(int (*function)());
#endif

namespace weir::mpi {
namespace {

constexpr uint64_t kPauseMs = 1;
// One poll of MPI's progress engine may move only one fragment of a large message.
constexpr int kPollsPerPause = 8;

int ignore_cancel(void* /*state*/, int /*is_complete*/) { return MPI_SUCCESS; }

// Polls MPI's progress engine by testing a request that never completes. MPI_Iprobe would not do:
// Open MPI skips the engine when the probe finds a message.
class ProgressEngine {
 public:
  ProgressEngine() {
    const auto query = [](void*, MPI_Status* status) { return status->MPI_ERROR = MPI_SUCCESS; };
    const auto release = [](void*) -> int { return MPI_SUCCESS; };
    PMPI_Grequest_start(query, release, ignore_cancel, nullptr, &request_);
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

// The state of a generalized request. The standard leaves its completion to another thread, which
// few programs' thread level allows. So each library's own way to have it polled is used.
struct Pending {
  std::unique_ptr<Operation> operation;
  MPI_Request request = MPI_REQUEST_NULL;
  int code = MPI_SUCCESS;

  // Returns whether the request is complete. If so, another thread may have freed this already.
  bool poll() {
    if (!operation) return true;
    if (!operation->test(0)) return false;
    try {
      operation->finish();
    } catch (const CallError& error) {
      print_line(fmt::format("MPI_Iallreduce failed: {}", error.what()));
      code = error.code();
    }
    operation.reset();
    PMPI_Grequest_complete(request);
    return true;
  }
};

int query_pending(void* pending, MPI_Status* status) {
  PMPI_Status_set_elements(status, MPI_BYTE, 0);
  PMPI_Status_set_cancelled(status, 0);
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  return status->MPI_ERROR = static_cast<Pending*>(pending)->code;
}

int free_pending(void* pending) {
  delete static_cast<Pending*>(pending);
  return MPI_SUCCESS;
}

#ifdef OPEN_MPI

std::mutex polled_mutex;
std::list<Pending*> polled;

int poll_all() {
  const std::unique_lock lock(polled_mutex, std::try_to_lock);
  return lock ? static_cast<int>(polled.remove_if([](Pending* each) { return each->poll(); })) : 0;
}

void start_request(Pending& pending) {
  [[maybe_unused]] static const int registered = opal_progress_register(poll_all);
  const std::lock_guard lock(polled_mutex);
  require(
      PMPI_Grequest_start(query_pending, free_pending, ignore_cancel, &pending, &pending.request));
  polled.push_back(&pending);
}

#else

// MPICH does nothing else while it polls such a request, so its messages are moved on from here.
int poll_one(void* pending, MPI_Status* /*status*/) {
  int has_message = 0;
  if (static_cast<Pending*>(pending)->poll()) return MPI_SUCCESS;
  return PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
}

int wait_for_all(int count, void** pendings, double /*timeout*/, MPI_Status* status) {
  for (void* const pending : std::span(pendings, static_cast<size_t>(count))) {
    while (static_cast<Pending*>(pending)->operation) poll_one(pending, status);
  }
  return MPI_SUCCESS;
}

void start_request(Pending& pending) {
  require(PMPIX_Grequest_start(query_pending, free_pending, ignore_cancel, poll_one, wait_for_all,
                               &pending, &pending.request));
}

#endif

}  // namespace

void wait(Operation& operation) {
  if (!operation.test(kPauseMs)) {
    ProgressEngine engine;
    do {
      for (int i = 0; i < kPollsPerPause; ++i) engine.poll();
    } while (!operation.test(kPauseMs));
  }
  operation.finish();
}

MPI_Request make_request(std::unique_ptr<Operation> operation) {
  auto pending = std::make_unique<Pending>(Pending{std::move(operation)});
  start_request(*pending);
  return pending.release()->request;
}

}  // namespace weir::mpi
