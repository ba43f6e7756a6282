// A collective as its caller gives it: the buffer sizes that a rank needs and, for the kinds whose
// data goes from agent to agent (gather, scatter and all-to-all), the transfers that carry it.
#pragma once

#include <span>
#include <vector>

#include "host/call/transfer.h"

namespace weir {

struct Call {
  Signature signature;
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  // For alltoallv: one for each rank.
  std::span<const uint64_t> input_counts;
  std::span<const uint64_t> output_counts;
};

// Zero for a buffer that the rank does not use.
struct BufferSizes {
  uint64_t input = 0;
  uint64_t output = 0;
};

BufferSizes buffer_sizes(const Call& call, Rank rank, uint16_t ranks);

// Whether the smaller buffer is the rank's own block of the larger, in a kind that allows that.
bool is_in_place(const Call& call, Rank rank, uint16_t ranks);

// Empty unless the signature `is_exchange`. The caller sets `after_collectives` and `timeout`.
std::vector<Transfer> transfers_of(const Call& call, Rank rank, uint16_t ranks);

}  // namespace weir
