// Weighted max-min fairness.
#pragma once

#include <cstdint>
#include <span>

namespace weir {

struct Claim {
  uint64_t demand = 0;
  uint64_t weight = 1;
  uint64_t share = 0;  // the result
};

// Gives no claim more than its demand, and the unsatisfied ones shares in proportion to weight.
void share_fairly(uint64_t supply, std::span<Claim> claims);

}  // namespace weir
