#include "host/mpi/routing.h"

#include <climits>

#include "common/os/clock.h"
#include "host/mpi/errors.h"
#include "host/mpi/progress.h"
#include "host/mpi/tally.h"

namespace weir::mpi {
namespace {

using Way = Chooser::Way;

// A library without large counts gets only those that fit an int.
#if MPI_VERSION >= 4
#define WEIR_PMPI(name) PMPI_##name##_c
MPI_Count as_count(MPI_Count count) { return count; }
#else
#define WEIR_PMPI(name) PMPI_##name
int as_count(MPI_Count count) { return count > INT_MAX ? -1 : static_cast<int>(count); }
#endif

int call_reduce_scatter(const Call& call) {
  if (call.large_counts == nullptr)
    return PMPI_Reduce_scatter(call.input, call.output, call.counts, call.type, call.op, call.comm);
  int ranks = 0;
  require(PMPI_Comm_size(call.comm, &ranks));
  std::vector<decltype(as_count(0))> counts;
  std::ranges::transform(call.large_counts, call.large_counts + ranks, std::back_inserter(counts),
                         as_count);
  return WEIR_PMPI(Reduce_scatter)(call.input, call.output, counts.data(), call.type, call.op,
                                   call.comm);
}

int call_library(const Call& call) {
  const auto count = as_count(call.count);
  switch (call.function) {
    case Function::kAllreduce:
      return WEIR_PMPI(Allreduce)(call.input, call.output, count, call.type, call.op, call.comm);
    case Function::kIallreduce:
      return WEIR_PMPI(Iallreduce)(call.input, call.output, count, call.type, call.op, call.comm,
                                   call.request);
    case Function::kReduce:
      return WEIR_PMPI(Reduce)(call.input, call.output, count, call.type, call.op, call.root,
                               call.comm);
    case Function::kReduceScatter:
      return call_reduce_scatter(call);
    case Function::kReduceScatterBlock:
      return WEIR_PMPI(Reduce_scatter_block)(call.input, call.output, count, call.type, call.op,
                                             call.comm);
    case Function::kBcast:
      return WEIR_PMPI(Bcast)(call.output, count, call.type, call.root, call.comm);
    case Function::kAllgather:
      break;
  }
  return WEIR_PMPI(Allgather)(call.input, as_count(call.input_count), call.input_type, call.output,
                              count, call.type, call.comm);
}

// For the report on a call that has succeeded without being examined. It counts one block.
uint64_t bytes_of_block(const Call& call) {
  MPI_Count size = 0;
  if (call.count_of(0) > 0) PMPI_Type_size_x(call.type, &size);
  return static_cast<uint64_t>(call.count_of(0) * size);
}

int pass_on(const Call& call, Choice reason, std::optional<uint64_t> bytes = {}) {
  const int code = call_library(call);
  if (is_reporting())
    tally(call.function, reason, code != MPI_SUCCESS ? 0 : bytes ? *bytes : bytes_of_block(call));
  return code;
}

int take(const Call& call, const Takeable& takeable, Communicator& communicator) {
  if (!call.may_block() && !communicator.has_tried_to_join())
    return pass_on(call, Choice::kNotYetJoined, takeable.bytes);
  if (!communicator.job()) return pass_on(call, Choice::kNotJoined, takeable.bytes);
  if (call.may_block()) {
    Operation operation(call, takeable, communicator);
    wait(operation);
  } else {
    *call.request = make_request(std::make_unique<Operation>(call, takeable, communicator));
  }
  tally(call.function, Choice::kTaken, takeable.bytes);
  return MPI_SUCCESS;
}

// The barrier keeps the wait for a late rank out of the time.
int timed(MPI_Comm comm, Chooser& chooser, const auto& run) {
  require(PMPI_Barrier(comm));
  const Time start = monotonic_now();
  const int code = run();
  int64_t nanoseconds = (monotonic_now() - start).count();
  require(PMPI_Allreduce(MPI_IN_PLACE, &nanoseconds, 1, MPI_INT64_T, MPI_MAX, comm));
  chooser.note(Duration(nanoseconds));
  return code;
}

int take_if_faster(const Call& call, const Takeable& takeable, Communicator& communicator) {
  Chooser& chooser = communicator.chooser(call.function, takeable.bytes);
  const Way way = call.may_block() ? chooser.next(call.function, takeable.bytes) : chooser.way();
  const auto by_weir = [&] { return take(call, takeable, communicator); };
  const auto by_mpi = [&] {
    return pass_on(call, way == Way::kMpi ? Choice::kSlower : Choice::kUntried, takeable.bytes);
  };
  if (way == Way::kWeir) return by_weir();
  if (!call.may_block() || way == Way::kUntried || way == Way::kMpi) return by_mpi();
  if (way == Way::kTimeMpi) return timed(call.comm, chooser, by_mpi);
  return communicator.job() ? timed(call.comm, chooser, by_weir) : by_weir();
}

Communicator* if_it_takes_all(MPI_Comm comm, bool may_block) {
  const auto found = find_communicator(comm, may_block);
  Communicator* const known = found.index() == 0 ? std::get<Communicator*>(found) : nullptr;
  return known != nullptr && known->takes_all() ? known : nullptr;
}

}  // namespace

int route(const Call& call) {
  return guarded(name_of(call.function), call.comm, [&] {
    const auto found = find_communicator(call.comm, call.may_block());
    if (const auto* reason = std::get_if<Choice>(&found)) return pass_on(call, *reason);
    Communicator& communicator = *std::get<Communicator*>(found);
    const auto examined = examine(call, communicator.size());
    if (const auto* reason = std::get_if<Choice>(&examined)) return pass_on(call, *reason);
    const auto& takeable = std::get<Takeable>(examined);
    return communicator.takes_all() ? take(call, takeable, communicator)
                                    : take_if_faster(call, takeable, communicator);
  });
}

int prepare(MPI_Comm comm, MPI_Comm parent) {
  return guarded("joining Weir", comm, [&] {
    if (parent != MPI_COMM_NULL && if_it_takes_all(parent, false) == nullptr) return MPI_SUCCESS;
    if (Communicator* const communicator = if_it_takes_all(comm, true)) communicator->job();
    return MPI_SUCCESS;
  });
}

}  // namespace weir::mpi
