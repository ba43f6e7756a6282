#include "host/mpi/communicators.h"

#include <map>
#include <mutex>

#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

class Jobs {
 public:
  // Never destroyed: programs call MPI_Finalize from exit handlers.
  static Jobs& instance() {
    static Jobs& jobs = *new Jobs;
    return jobs;
  }

  Job* add(Job job) {
    auto owned = std::make_unique<Job>(std::move(job));
    Job* const address = owned.get();
    const std::lock_guard lock(mutex_);
    jobs_[address] = std::move(owned);
    return address;
  }

  // Leaving waits for the agent, so it is done once the lock is released.
  void remove(const void* job) {
    Map::node_type removed;
    const std::lock_guard lock(mutex_);
    removed = jobs_.extract(job);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    jobs_.clear();
  }

 private:
  using Map = std::map<const void*, std::unique_ptr<Job>>;

  std::mutex mutex_;
  Map jobs_;
};

int on_comm_freed(MPI_Comm /*comm*/, int /*key*/, void* job, void* /*state*/) {
  Jobs::instance().remove(job);
  return MPI_SUCCESS;
}

// An attribute follows its communicator however that is made or freed, and a reused handle starts
// without it. Duplicates do not inherit it, since their collectives have an order of their own.
int attribute_key() {
  static const int key = [] {
    int created = MPI_KEYVAL_INVALID;
    require(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_comm_freed, &created, nullptr));
    return created;
  }();
  return key;
}

}  // namespace

std::variant<const Job*, Choice> job_of(MPI_Comm comm) {
  int is_inter = 0;
  require(PMPI_Comm_test_inter(comm, &is_inter));
  if (is_inter != 0) return Choice::kIntercommunicator;
  int size = 0;
  require(PMPI_Comm_size(comm, &size));
  if (size == 1) return Choice::kOneRank;

  Job* job = nullptr;
  int is_known = 0;
  require(PMPI_Comm_get_attr(comm, attribute_key(), static_cast<void*>(&job), &is_known));
  if (is_known == 0) {
    job = Jobs::instance().add(join(comm));
    require(PMPI_Comm_set_attr(comm, attribute_key(), job));
  }
  if (!job->comm) return Choice::kNotJoined;
  return job;
}

void leave_all_jobs() { Jobs::instance().clear(); }

}  // namespace weir::mpi
