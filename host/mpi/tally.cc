#include "host/mpi/tally.h"

#include <array>
#include <atomic>

#include "common/os/files.h"
#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

constexpr auto kReasons = std::to_array<std::string_view>(
    {"", "no elements", "a type that Weir lacks", "an op that Weir lacks for the type",
     "a communicator of one rank", "an intercommunicator", "the ranks could not join Weir",
     "invalid arguments"});
static_assert(kReasons.size() == static_cast<size_t>(Choice::kInvalid) + 1);

struct Amount {
  std::atomic<uint64_t> calls = 0;
  std::atomic<uint64_t> bytes = 0;
};

Amount taken;
Amount passed;
std::array<Amount, kReasons.size()> passed_for;

void add(Amount& amount, uint64_t bytes) {
  amount.calls.fetch_add(1, std::memory_order_relaxed);
  amount.bytes.fetch_add(bytes, std::memory_order_relaxed);
}

std::string describe(const Amount& amount) {
  const uint64_t calls = amount.calls;
  return fmt::format("{} call{} ({} bytes)", calls, calls == 1 ? "" : "s", amount.bytes.load());
}

}  // namespace

void tally(Choice choice, uint64_t bytes) {
  if (choice == Choice::kTaken) return add(taken, bytes);
  add(passed, bytes);
  add(passed_for[static_cast<size_t>(choice)], bytes);
}

void report_tally(int world_rank) {
  if (environment("WEIR_MPI_REPORT").value_or("0") == "0") return;
  print_line(fmt::format("rank {}: MPI_Allreduce: took {}, passed on {}", world_rank,
                         describe(taken), describe(passed)));
  for (size_t reason = 0; reason < kReasons.size(); ++reason) {
    if (passed_for[reason].calls == 0) continue;
    print_line(fmt::format("rank {}:   passed on {}: {}", world_rank, describe(passed_for[reason]),
                           kReasons[reason]));
  }
}

}  // namespace weir::mpi
