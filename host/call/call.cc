#include "host/call/call.h"

#include <numeric>

namespace weir {
namespace {

uint64_t sum_of(std::span<const uint64_t> counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

// The rank's sends or its receives, as a row of blocks in one buffer.
struct Row {
  Side side;
  uint8_t* data;
  std::span<const uint64_t> counts;
  std::optional<Rank> only_peer;
};

void add_row(const Signature& call, const Row& row, uint16_t ranks, std::vector<Transfer>& to) {
  uint8_t* data = row.data;
  for (Rank peer = 0; peer < ranks; ++peer) {
    if (row.only_peer && peer != row.only_peer) continue;
    const Signature block{.count = row.counts.empty() ? call.count : row.counts[peer],
                          .kind = call.kind,
                          .type = call.type};
    to.push_back({.side = row.side, .peer = peer, .signature = block, .data = data});
    data += block.bytes();
  }
}

}  // namespace

BufferSizes buffer_sizes(const Call& call, Rank rank, uint16_t ranks) {
  const Signature& signature = call.signature;
  const uint64_t one = signature.bytes();
  const uint64_t all = one * ranks;
  const uint64_t at_root = rank == signature.root ? 1 : 0;
  switch (signature.kind) {
    case CollectiveKind::kAllreduce:
      return {one, one};
    case CollectiveKind::kReduce:
      return {one, one * at_root};
    case CollectiveKind::kReduceScatter:
      return {all, one};
    case CollectiveKind::kBroadcast:
      return {one * at_root, one};
    case CollectiveKind::kAllgather:
      return {one, all};
    case CollectiveKind::kGather:
      return {one, all * at_root};
    case CollectiveKind::kScatter:
      return {all * at_root, one};
    case CollectiveKind::kAlltoall:
      return {all, all};
    case CollectiveKind::kAlltoallv:
      return {sum_of(call.input_counts) * size_of(signature.type),
              sum_of(call.output_counts) * size_of(signature.type)};
    default:
      return {};
  }
}

bool is_in_place(const Call& call, Rank rank, uint16_t ranks) {
  if (call.signature.kind >= CollectiveKind::kAlltoall) return false;
  const BufferSizes sizes = buffer_sizes(call, rank, ranks);
  if (sizes.input == 0 || sizes.output == 0) return false;
  const auto own_block = [&](const uint8_t* buffer, uint64_t size) {
    const uint64_t block = call.signature.bytes();
    return reinterpret_cast<uintptr_t>(buffer) + (size > block ? rank * block : 0);
  };
  return own_block(call.input, sizes.input) == own_block(call.output, sizes.output);
}

std::vector<Transfer> transfers_of(const Call& call, Rank rank, uint16_t ranks) {
  const Signature& signature = call.signature;
  std::vector<Transfer> transfers;
  if (!signature.is_exchange()) return transfers;

  Row receives{Side::kReceive, call.output, call.output_counts};
  Row sends{Side::kSend, data_to_send(call.input), call.input_counts};
  const bool gathers = signature.kind == CollectiveKind::kGather;
  const bool scatters = signature.kind == CollectiveKind::kScatter;
  if (gathers) sends.only_peer = signature.root;
  if (scatters) receives.only_peer = signature.root;
  if (!gathers || rank == signature.root) add_row(signature, receives, ranks, transfers);
  if (!scatters || rank == signature.root) add_row(signature, sends, ranks, transfers);
  if (is_in_place(call, rank, ranks)) {
    std::erase_if(transfers, [&](const Transfer& transfer) { return transfer.peer == rank; });
  }
  return transfers;
}

}  // namespace weir
