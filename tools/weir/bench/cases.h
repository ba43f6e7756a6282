// The rows that a benchmark's options ask for, in the order of nccl-tests.
#pragma once

#include <functional>

#include "tools/weir/bench/bench.h"

namespace weir {

// Each throws for a mistake. The first needs no job, so it can come before joining one.
void check_options(const BenchOptions& options);
void check_root(const BenchOptions& options, uint32_t ranks);

void for_each_case(const BenchOptions& options, uint32_t ranks,
                   const std::function<void(const Case&)>& visit);

}  // namespace weir
