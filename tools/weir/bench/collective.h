// What the benchmark knows of each collective: its buffers, its expected result, and how to call
// it.
#pragma once

#include <optional>
#include <string>

#include "common/kernels/data_types.h"
#include "host/client/weir.h"

namespace weir {

enum class Collective : uint8_t {
  kAllreduce,
  kReduce,
  kReduceScatter,
  kBroadcast,
  kAllgather,
  kBarrier,
  kGather,
  kScatter,
  kAlltoall,
  kSendrecv,  // each rank sends to the next, in a ring
};

struct CollectiveTraits {
  std::string_view name;
  bool reduces = false;
  bool has_root = false;
  bool splits_input = false;  // into a block for each rank
  bool splits_output = false;
  bool works_in_place = true;

  bool is_split() const { return splits_input || splits_output; }
};

const CollectiveTraits& traits_of(Collective collective);
std::string collective_names();

// Ignores case, '_', '-' and a final "perf", so that nccl-tests' names work too.
Collective parse_collective(const std::string& text);

// busbw / algbw, as in nccl-tests.
double bus_factor(Collective collective, uint32_t ranks);

// The input block that an output block must equal.
struct Source {
  std::optional<uint32_t> rank;  // none: the reduction over all ranks
  uint32_t block;
};

// One row of the table.
struct Case {
  Collective collective{};
  uint32_t ranks = 1;
  uint64_t count = 0;  // in one block
  DataType type{};
  Op op{};
  uint32_t root = 0;

  uint32_t input_blocks() const { return traits_of(collective).splits_input ? ranks : 1; }
  uint32_t output_blocks() const { return traits_of(collective).splits_output ? ranks : 1; }
  uint64_t block_bytes() const { return count * size_of(type); }
  // The size of the larger of the two buffers.
  uint64_t bytes() const { return block_bytes() * (traits_of(collective).is_split() ? ranks : 1); }

  bool has_output(uint32_t rank) const;
  Source source_of(uint32_t rank, uint32_t output_block) const;
};

// Throws the library's last error unless `status` is WEIR_OK.
void require(weir_status status);

// Only reductions get the options.
void call_collective(weir_comm* comm, const Case& test, const void* input, void* output,
                     const weir_options& options);

}  // namespace weir
