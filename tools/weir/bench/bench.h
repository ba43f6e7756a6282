// `weir bench`: one rank of a benchmark in the manner of nccl-tests, through the C API alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/os/files.h"
#include "common/wire/signature.h"
#include "tools/weir/bench/collective.h"

namespace weir {

struct BenchOptions {
  uint64_t min_bytes = uint64_t{32} << 20;
  uint64_t max_bytes = uint64_t{32} << 20;
  uint64_t step_bytes = uint64_t{1} << 20;
  uint64_t step_factor = 1;  // if above 1, used instead of `step_bytes`
  unsigned iterations = 20;
  unsigned warmups = 5;
  unsigned checks = 1;
  std::string type = "float32";
  std::string op = "sum";
  Collective collective = Collective::kAllreduce;
  std::string memory = "shared";
  std::optional<unsigned> root = 0;  // none: each rank in turn
  bool reproducible = false;
  double tolerance = 0;
  Missing missing = Missing::kRescale;
  Path json;
};

// Returns the exit status, which is non-zero if any element was wrong.
int run_bench(const BenchOptions& options);

}  // namespace weir
