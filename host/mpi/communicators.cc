#include "host/mpi/communicators.h"

#include <atomic>
#include <bit>
#include <mutex>

#include "common/os/files.h"
#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

class Registry {
 public:
  // Never destroyed: programs call MPI_Finalize from exit handlers.
  static Registry& instance() {
    static Registry& registry = *new Registry;
    return registry;
  }

  Communicator* add(std::unique_ptr<Communicator> owned) {
    Communicator* const address = owned.get();
    const std::lock_guard lock(mutex_);
    all_[address] = std::move(owned);
    return address;
  }

  // Leaving waits for the agent, so it is done once the lock is released.
  void remove(const void* communicator) {
    Map::node_type removed;
    const std::lock_guard lock(mutex_);
    ++removals;
    removed = all_.extract(communicator);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    ++removals;
    all_.clear();
  }

  static inline std::atomic<uint64_t> removals = 1;

 private:
  using Map = std::map<const void*, std::unique_ptr<Communicator>>;

  std::mutex mutex_;
  Map all_;
};

int on_comm_freed(MPI_Comm /*comm*/, int /*key*/, void* communicator, void* /*state*/) {
  Registry::instance().remove(communicator);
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

std::variant<Communicator*, Choice> ask_mpi(MPI_Comm comm, bool may_block) {
  if (!is_mpi_running() || comm == MPI_COMM_NULL) return Choice::kInvalid;
  int is_inter = 0;
  require(PMPI_Comm_test_inter(comm, &is_inter));
  if (is_inter != 0) return Choice::kIntercommunicator;
  int size = 0;
  require(PMPI_Comm_size(comm, &size));
  if (size == 1) return Choice::kOneRank;

  Communicator* known = nullptr;
  int is_known = 0;
  require(PMPI_Comm_get_attr(comm, attribute_key(), static_cast<void*>(&known), &is_known));
  if (is_known != 0) return known;
  if (!may_block) return Choice::kNotYetJoined;
  Communicator* const made = Registry::instance().add(std::make_unique<Communicator>(comm));
  require(PMPI_Comm_set_attr(comm, attribute_key(), made));
  return made;
}

}  // namespace

Communicator::Communicator(MPI_Comm comm) : comm_(comm) {
  require(PMPI_Comm_rank(comm, &rank_));
  require(PMPI_Comm_size(comm, &size_));
  const std::string take = environment("WEIR_MPI_TAKE").value_or("faster");
  std::array<int, 2> do_all{take == "all" ? 1 : 0, take == "faster" ? 1 : 0};
  require(PMPI_Allreduce(MPI_IN_PLACE, do_all.data(), 2, MPI_INT, MPI_MIN, comm));
  takes_all_ = do_all[0] != 0;
  if (rank_ == 0 && do_all == std::array{0, 0})
    warn_once("WEIR_MPI_TAKE must be 'faster' on all ranks, or 'all'; taking it as 'faster'");
}

Chooser& Communicator::chooser(Function function, uint64_t bytes) {
  if (function == Function::kIallreduce) function = Function::kAllreduce;
  return choosers_[{function, std::bit_width(bytes)}];
}

const std::shared_ptr<Job>& Communicator::job() {
  if (!job_) job_ = join(comm_);
  return *job_;
}

// Asking MPI would slow its smallest calls, so the last answer is kept.
std::variant<Communicator*, Choice> find_communicator(MPI_Comm comm, bool may_block) {
  thread_local std::tuple<MPI_Comm, uint64_t, Communicator*> last{};
  const uint64_t removals = Registry::removals;
  if (std::get<0>(last) == comm && std::get<1>(last) == removals) return std::get<2>(last);
  const auto found = ask_mpi(comm, may_block);
  if (auto* const* communicator = std::get_if<Communicator*>(&found))
    last = {comm, removals, *communicator};
  return found;
}

bool is_mpi_running() {
  int initialized = 0;
  int finalized = 0;
  PMPI_Initialized(&initialized);
  PMPI_Finalized(&finalized);
  return initialized != 0 && finalized == 0;
}

void forget_all_communicators() { Registry::instance().clear(); }

}  // namespace weir::mpi
