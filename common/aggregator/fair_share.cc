#include "common/aggregator/fair_share.h"

namespace weir {

void share_fairly(uint64_t supply, std::span<Claim> claims) {
  uint64_t open_weight = 0;
  for (Claim& claim : claims) {
    claim.share = 0;
    if (claim.demand > 0) open_weight += claim.weight;
  }
  // Water-filling: meeting a small claim leaves more for the others, which may then be met too.
  for (bool satisfied_one = true; satisfied_one;) {
    satisfied_one = false;
    for (Claim& claim : claims) {
      if (claim.share == claim.demand || claim.demand * open_weight > supply * claim.weight)
        continue;
      claim.share = claim.demand;
      supply -= claim.demand;
      open_weight -= claim.weight;
      satisfied_one = true;
    }
  }
  if (open_weight == 0) return;
  // Rounding the running total, rather than each share, leaves nothing over.
  uint64_t weight_so_far = 0;
  uint64_t dealt = 0;
  for (Claim& claim : claims) {
    if (claim.share == claim.demand) continue;
    weight_so_far += claim.weight;
    claim.share = supply * weight_so_far / open_weight - dealt;
    dealt += claim.share;
  }
}

}  // namespace weir
