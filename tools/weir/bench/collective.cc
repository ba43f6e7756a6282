#include "tools/weir/bench/collective.h"

#include <algorithm>
#include <cctype>

#include "common/base/error.h"

namespace weir {
namespace {

constexpr auto kTraits = std::to_array<CollectiveTraits>({
    {.name = "allreduce", .reduces = true},
    {.name = "reduce", .reduces = true, .has_root = true},
    {.name = "reduce_scatter", .reduces = true, .splits_input = true},
    {.name = "broadcast", .has_root = true},
    {.name = "allgather", .splits_output = true},
    {.name = "barrier"},
    {.name = "gather", .has_root = true, .splits_output = true},
    {.name = "scatter", .has_root = true, .splits_input = true},
    {.name = "alltoall", .splits_input = true, .splits_output = true, .works_in_place = false},
    {.name = "sendrecv", .works_in_place = false},
});
static_assert(kTraits.size() == static_cast<size_t>(Collective::kSendrecv) + 1);

std::string bare_name(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    if (letter == '_' || letter == '-') continue;
    name += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (name.ends_with("perf")) name.resize(name.size() - 4);
  return name;
}

// The receive goes first, since a send ends only when its message has been received.
weir_status pass_round_ring(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype type) {
  const int32_t rank = weir_comm_rank(comm);
  const int32_t ranks = weir_comm_size(comm);
  weir_request* receive = nullptr;
  require(weir_irecv(comm, output, count, type, (rank + ranks - 1) % ranks, 0, nullptr, &receive));
  require(weir_send(comm, input, count, type, (rank + 1) % ranks, 0, nullptr));
  return weir_wait(receive);
}

}  // namespace

const CollectiveTraits& traits_of(Collective collective) {
  return kTraits[static_cast<size_t>(collective)];
}

std::string collective_names() {
  std::string names;
  for (const CollectiveTraits& traits : kTraits) {
    names.append(names.empty() ? "" : ", ").append(traits.name);
  }
  return names;
}

Collective parse_collective(const std::string& text) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (bare_name(kTraits[i].name) == bare_name(text)) return static_cast<Collective>(i);
  }
  throw Error("'{}' is unknown; use {}", text, collective_names());
}

double bus_factor(Collective collective, uint32_t ranks) {
  const double others_share = static_cast<double>(ranks - 1) / ranks;
  if (collective == Collective::kAllreduce) return 2 * others_share;
  return traits_of(collective).is_split() ? others_share : 1;
}

bool Case::has_output(uint32_t rank) const {
  return rank == root || (collective != Collective::kReduce && collective != Collective::kGather);
}

Source Case::source_of(uint32_t rank, uint32_t output_block) const {
  const CollectiveTraits& traits = traits_of(collective);
  const uint32_t block = traits.splits_input ? rank : 0;
  if (traits.reduces) return {std::nullopt, block};
  if (traits.splits_output) return {output_block, block};
  return {traits.has_root ? root : (rank + ranks - 1) % ranks, block};
}

void require(weir_status status) {
  if (status != WEIR_OK) throw Error("{}", weir_last_error());
}

void call_collective(weir_comm* comm, const Case& test, const void* input, void* output,
                     const weir_options& options) {
  const uint64_t count = test.count;
  const auto type = static_cast<weir_dtype>(test.type);
  const auto op = static_cast<weir_op>(test.op);
  const auto root = static_cast<int32_t>(test.root);
  switch (test.collective) {
    case Collective::kAllreduce:
      return require(weir_allreduce(comm, input, output, count, type, op, &options));
    case Collective::kReduce:
      return require(weir_reduce(comm, input, output, count, type, op, root, &options));
    case Collective::kReduceScatter:
      return require(weir_reduce_scatter(comm, input, output, count, type, op, &options));
    case Collective::kBroadcast:
      return require(weir_broadcast(comm, input, output, count, type, root, nullptr));
    case Collective::kAllgather:
      return require(weir_allgather(comm, input, output, count, type, nullptr));
    case Collective::kBarrier:
      return require(weir_barrier(comm, nullptr));
    case Collective::kGather:
      return require(weir_gather(comm, input, output, count, type, root, nullptr));
    case Collective::kScatter:
      return require(weir_scatter(comm, input, output, count, type, root, nullptr));
    case Collective::kAlltoall:
      return require(weir_alltoall(comm, input, output, count, type, nullptr));
    case Collective::kSendrecv:
      return require(pass_round_ring(comm, input, output, count, type));
  }
}

}  // namespace weir
