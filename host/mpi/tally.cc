#include "host/mpi/tally.h"

#include <mutex>
#include <span>

#include "common/os/files.h"
#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

constexpr auto kReasons = std::to_array<std::string_view>(
    {"", "no elements", "a type that Weir lacks", "an op that Weir lacks for the type",
     "2 GiB or more to copy", "a communicator of one rank", "an intercommunicator",
     "too few calls of that size to time Weir", "the MPI library is as fast",
     "no blocking call has joined Weir yet", "the ranks could not join Weir", "invalid arguments"});
static_assert(kReasons.size() == static_cast<size_t>(Choice::kInvalid) + 1);

struct Amount {
  uint64_t calls = 0;
  uint64_t bytes = 0;
};

std::mutex tally_mutex;
std::array<std::array<Amount, kReasons.size()>, kFunctionNames.size()> amounts;

std::string describe(const Amount& amount) {
  return fmt::format("{} call{} ({} bytes)", amount.calls, amount.calls == 1 ? "" : "s",
                     amount.bytes);
}

void report(int world_rank, Function function) {
  const auto& by_choice = amounts[static_cast<size_t>(function)];
  Amount passed;
  for (const Amount& amount : std::span(by_choice).subspan(1))
    passed = {passed.calls + amount.calls, passed.bytes + amount.bytes};
  if (function != Function::kAllreduce && by_choice[0].calls + passed.calls == 0) return;
  print_line(fmt::format("rank {}: {}: took {}, passed on {}", world_rank, name_of(function),
                         describe(by_choice[0]), describe(passed)));
  for (size_t reason = 1; reason < kReasons.size(); ++reason) {
    if (by_choice[reason].calls == 0) continue;
    print_line(fmt::format("rank {}:   passed on {}: {}", world_rank, describe(by_choice[reason]),
                           kReasons[reason]));
  }
}

}  // namespace

bool is_reporting() {
  static const bool is_set = environment("WEIR_MPI_REPORT").value_or("0") != "0";
  return is_set;
}

void tally(Function function, Choice choice, uint64_t bytes) {
  if (!is_reporting()) return;
  const std::lock_guard lock(tally_mutex);
  Amount& amount = amounts[static_cast<size_t>(function)][static_cast<size_t>(choice)];
  amount = {amount.calls + 1, amount.bytes + bytes};
}

void report_tally(int world_rank) {
  for (size_t function = 0; is_reporting() && function < amounts.size(); ++function)
    report(world_rank, static_cast<Function>(function));
}

}  // namespace weir::mpi
