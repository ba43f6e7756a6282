#include "host/mpi/join.h"

#include <array>
#include <mutex>
#include <random>
#include <set>

#include "common/base/name.h"
#include "common/base/units.h"
#include "common/os/clock.h"
#include "common/os/files.h"
#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

// How long a rank waits for Weir between two votes.
constexpr uint64_t kRoundMs = 10;

struct Setting {
  const char* variable;
  std::string_view fallback;

  std::string value() const { return environment(variable).value_or(std::string(fallback)); }
};

constexpr Setting kReproducible{"WEIR_MPI_REPRODUCIBLE", "1"};
constexpr Setting kJoinTimeout{"WEIR_MPI_JOIN_TIMEOUT", "10s"};
// Ranks that differ in these would never meet, or would fail in their first collective.
constexpr std::array<Setting, 3> kCommonSettings{
    {{"WEIR_TENANT", kDefaultTenant}, {"WEIR_AGGREGATORS", "auto"}, kReproducible}};

std::string broadcast(std::string text, int root, MPI_Comm comm) {
  int size = static_cast<int>(text.size());
  require(PMPI_Bcast(&size, 1, MPI_INT, root, comm));
  text.resize(static_cast<size_t>(size));
  require(PMPI_Bcast(text.data(), size, MPI_CHAR, root, comm));
  return text;
}

std::string fresh_job_name() {
  std::random_device random;
  return fmt::format("mpi-{:08x}{:08x}", random(), random());
}

Duration join_timeout() {
  try {
    return parse_duration(kJoinTimeout.value());
  } catch (const Error& error) {
    throw Error("{}: {}", kJoinTimeout.variable, error.what());
  }
}

void require_weir(weir_status status) {
  if (status != WEIR_OK) throw Error("{}", weir_last_error());
}

// A rank that has failed still takes part in every MPI call, so that no other is left waiting.
class Joiner {
 public:
  explicit Joiner(MPI_Comm comm) : comm_(comm) {
    require(PMPI_Comm_rank(comm, &rank_));
    require(PMPI_Comm_size(comm, &size_));
    require(PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank_));
  }

  std::shared_ptr<Job> run() {
    agree_on_settings();
    // Past this vote every rank is here, so a join that takes long is a fault, not a late rank.
    Votes votes = vote();
    if (votes.first_failed == size_) attempt([&] { start(); });
    while (votes.first_failed == size_ && votes.all_ready == 0) {
      attempt([&] { poll(); });
      votes = vote();
    }
    if (votes.first_failed == size_) return std::make_shared<Job>(std::move(job_));
    const std::string reason = broadcast(error_, votes.first_failed, comm_);
    if (rank_ == 0) warn_once("MPI_Allreduce falls back to the MPI library: " + reason);
    return {};
  }

 private:
  struct Votes {
    int first_failed;  // the lowest rank that has failed, or the size if none has
    int all_ready;
  };

  template <class Step>
  void attempt(Step step) {
    try {
      if (error_.empty()) step();
    } catch (const std::exception& error) {
      error_ = fmt::format("rank {}: {}", world_rank_, error.what());
    }
  }

  Votes vote() const {
    std::array<int, 2> votes{error_.empty() ? size_ : rank_, ready_};
    require(PMPI_Allreduce(MPI_IN_PLACE, votes.data(), 2, MPI_INT, MPI_MIN, comm_));
    return {votes[0], votes[1]};
  }

  void agree_on_settings() {
    if (rank_ == 0) attempt([&] { name_ = fresh_job_name(); });
    name_ = broadcast(name_, 0, comm_);
    for (const Setting& setting : kCommonSettings) {
      const std::string first = broadcast(setting.value(), 0, comm_);
      attempt([&] {
        if (setting.value() == first) return;
        throw Error("{} is '{}' here, but '{}' on the communicator's first rank", setting.variable,
                    setting.value(), first);
      });
    }
  }

  void start() {
    const std::string reproducible = kReproducible.value();
    if (reproducible != "0" && reproducible != "1") {
      throw Error("{} must be 0 or 1, not '{}'", kReproducible.variable, reproducible);
    }
    job_.is_reproducible = reproducible == "1";
    deadline_ = monotonic_now() + join_timeout();

    weir_config config = WEIR_CONFIG_INIT;
    config.rank = rank_;
    config.size = size_;
    config.job = name_.c_str();
    // MPI waits for a late rank however long it takes.
    if (!environment("WEIR_TIMEOUT")) config.timeout_ms = UINT64_MAX;
    require_weir(weir_find_host(world_rank_, &config.host));
    weir_comm* comm = nullptr;
    require_weir(weir_comm_icreate(&config, &comm));
    job_.comm.reset(comm);
  }

  void poll() {
    require_weir(weir_comm_ready(job_.comm.get(), kRoundMs, &ready_));
    if (ready_ != 0 || monotonic_now() < deadline_) return;
    throw Error("the ranks did not meet within {} ({}); are all their agents on one fabric?",
                kJoinTimeout.value(), kJoinTimeout.variable);
  }

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  int world_rank_ = 0;
  std::string name_;
  std::string error_;
  Time deadline_ = kNever;
  int ready_ = 0;
  Job job_;
};

}  // namespace

std::shared_ptr<Job> join(MPI_Comm comm) { return Joiner(comm).run(); }

void warn_once(const std::string& text) {
  static std::mutex mutex;
  static auto& printed = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (printed.insert(text).second) print_line(text);
}

}  // namespace weir::mpi
