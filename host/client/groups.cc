// The C functions for groups. A group is a job of its own, whose name each rank derives alone.
#include <array>
#include <set>
#include <vector>

#include "common/base/name.h"
#include "common/base/random.h"
#include "host/client/handles.h"

namespace weir {
namespace {

std::vector<int32_t> checked_ranks(const Communicator& parent, const int32_t* given,
                                   int32_t count) {
  if (count < 1 || count > parent.size()) {
    throw StatusError(WEIR_ERROR_INVALID, "a group has 1 to {} ranks, not {}", parent.size(),
                      count);
  }
  std::vector<int32_t> ranks(&required(given, "ranks"), given + count);
  std::set<Rank> seen;
  for (const int32_t rank : ranks) {
    if (!seen.insert(rank_in(parent, rank, "the group's rank")).second) {
      throw StatusError(WEIR_ERROR_INVALID, "rank {} is in the group twice", rank);
    }
  }
  if (!seen.contains(parent.rank())) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "this rank ({}) is not in the group; only its own ranks create one",
                      parent.rank());
  }
  return ranks;
}

// Hashing the epoch keeps the name apart from the groups of another run of the parent's job.
std::string name_of_group(Communicator& parent, const std::vector<int32_t>& ranks) {
  const auto [epoch, earlier] = parent.next_group_id(ranks);
  const std::string& job = parent.settings().job;
  uint64_t hash = derive_seed(uint64_t{epoch.controller} << 32 | epoch.counter, earlier);
  for (const int32_t rank : ranks) hash = derive_seed(hash, static_cast<uint64_t>(rank));
  for (const char letter : job) hash = derive_seed(hash, static_cast<uint8_t>(letter));
  const std::string suffix = fmt::format("/{:016x}", hash);
  return job.substr(0, kMaxNameBytes - suffix.size()) + suffix;
}

std::vector<int32_t> ranks_of_color(std::span<const std::array<int32_t, 2>> choices,
                                    int32_t color) {
  std::vector<int32_t> ranks;
  for (size_t rank = 0; rank < choices.size(); ++rank) {
    if (choices[rank][0] == color) ranks.push_back(static_cast<int32_t>(rank));
  }
  std::ranges::stable_sort(ranks, {},
                           [&](int32_t rank) { return choices[static_cast<size_t>(rank)][1]; });
  return ranks;
}

}  // namespace
}  // namespace weir

using namespace weir;  // NOLINT(google-build-using-namespace): the C names must be global

weir_status weir_comm_igroup(weir_comm* comm, const int32_t* ranks, int32_t count,
                             weir_comm** group) {
  return guarded([&] {
    required(group, "group") = nullptr;
    const auto parent = communicator_of(comm, "comm");
    const std::vector<int32_t> members = checked_ranks(*parent, ranks, count);
    Settings settings = parent->settings();
    settings.job = name_of_group(*parent, members);
    settings.rank =
        static_cast<int32_t>(std::ranges::find(members, settings.rank) - members.begin());
    settings.size = count;
    auto handle = std::make_unique<weir_comm>();
    handle->communicator =
        std::make_shared<Communicator>(std::move(settings), Communicator::Parent{parent, members});
    *group = handle.release();
  });
}

weir_status weir_comm_group(weir_comm* comm, const int32_t* ranks, int32_t count,
                            weir_comm** group) {
  const weir_status status = weir_comm_igroup(comm, ranks, count, group);
  return status == WEIR_OK ? finish_joining(group) : status;
}

weir_status weir_comm_check(weir_comm* comm, const int32_t* ranks, int32_t count) {
  return guarded([&] {
    const auto communicator = communicator_of(comm, "comm");
    if (const auto failure = communicator->check_ranks(checked_ranks(*communicator, ranks, count)))
      throw StatusError(*failure);
  });
}

weir_status weir_comm_split(weir_comm* comm, int32_t color, int32_t key, weir_comm** group) {
  std::vector<int32_t> ranks;
  const weir_status status = guarded([&] {
    required(group, "group") = nullptr;
    const std::array<int32_t, 2> choice{color, key};
    std::vector<std::array<int32_t, 2>> choices(communicator_of(comm, "comm")->size());
    const weir_status gathered =
        weir_allgather(comm, choice.data(), choices.data(), choice.size(), WEIR_INT32, nullptr);
    if (gathered != WEIR_OK) throw StatusError(gathered, "{}", weir_last_error());
    ranks = ranks_of_color(choices, color);
  });
  if (status != WEIR_OK || color < 0) return status;
  return weir_comm_group(comm, ranks.data(), static_cast<int32_t>(ranks.size()), group);
}
