// The C functions for groups, and for shrinking. A group is a job of its own, whose name each rank
// derives alone.
#include <array>
#include <set>
#include <vector>

#include "common/os/clock.h"
#include "host/client/handles.h"

namespace weir {
namespace {

// In the caller's order.
std::vector<Rank> checked_ranks(const Communicator& parent, const int32_t* given, int32_t count) {
  if (count < 1 || count > parent.size()) {
    throw StatusError(WEIR_ERROR_INVALID, "a group has 1 to {} ranks, not {}", parent.size(),
                      count);
  }
  std::vector<Rank> ranks;
  std::set<Rank> seen;
  for (const int32_t rank : std::span(&required(given, "ranks"), static_cast<size_t>(count))) {
    if (!seen.insert(ranks.emplace_back(rank_in(parent, rank, "the group's rank"))).second) {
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

Ranks checked_absentees(const Communicator& communicator, const int32_t* given, int32_t count) {
  if (count < 0) throw StatusError(WEIR_ERROR_INVALID, "the count {} is negative", count);
  Ranks ranks;
  for (int32_t index = 0; index < count; ++index)
    add_ranks(ranks, {rank_in(communicator, (&required(given, "absent"))[index], "absent rank")});
  return ranks;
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
    const std::vector<Rank> members = checked_ranks(*parent, ranks, count);
    Settings settings = parent->settings_of_subgroup(members, parent->count_group(members));
    *group = new weir_comm{
        std::make_shared<Communicator>(std::move(settings), Communicator::Parent{parent, members})};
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
  weir_status gathered = WEIR_OK;
  const weir_status status = guarded([&] {
    required(group, "group") = nullptr;
    const std::array<int32_t, 2> choice{color, key};
    std::vector<std::array<int32_t, 2>> choices(communicator_of(comm, "comm")->size());
    gathered =
        weir_allgather(comm, choice.data(), choices.data(), choice.size(), WEIR_INT32, nullptr);
    ranks = ranks_of_color(choices, color);
  });
  if (gathered != WEIR_OK) return gathered;
  if (status != WEIR_OK || color < 0) return status;
  return weir_comm_group(comm, ranks.data(), static_cast<int32_t>(ranks.size()), group);
}

weir_status weir_comm_shrink_for(weir_comm* comm, const int32_t* absent, int32_t count,
                                 uint64_t wait_ms, weir_comm** shrunk) {
  return guarded([&] {
    required(shrunk, "shrunk") = nullptr;
    const Ranks unawaited = checked_absentees(*communicator_of(comm, "comm"), absent, count);
    // Another thread may destroy the handle while this one waits.
    const std::shared_ptr<Shrinker> shrinker = comm->shrinker;
    auto successor = shrinker->run(unawaited, monotonic_now() + from_milliseconds(wait_ms));
    if (!successor) return;
    *shrunk = new weir_comm{std::move(successor->communicator)};
    (*shrunk)->origin = std::move(successor->verdict);
  });
}

weir_status weir_comm_shrink(weir_comm* comm, const int32_t* absent, int32_t count,
                             weir_comm** shrunk) {
  return weir_comm_shrink_for(comm, absent, count, UINT64_MAX, shrunk);
}

weir_status weir_comm_survivors(const weir_comm* shrunk, int32_t* old_ranks,
                                uint64_t* finished_by_all) {
  return guarded([&] {
    const auto& origin = required(shrunk, "shrunk").origin;
    if (!origin)
      throw StatusError(WEIR_ERROR_INVALID, "this communicator was not made by shrinking another");
    copy_ranks(origin->survivors, old_ranks, shrunk->communicator->size());
    if (finished_by_all != nullptr) *finished_by_all = origin->finished;
  });
}
