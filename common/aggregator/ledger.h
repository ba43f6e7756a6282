// Slot accounting under one limit: that of a whole pool, or of one tenant within it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/aggregator/slot_account.h"

namespace weir {

// The slots that are withheld for new jobs. They sit idle, so they are few, but they cover one full
// reserve in all but small pools.
constexpr uint32_t never_lent_of(uint32_t slots) {
  return std::max(slots / 32, std::min(slots / 16, kMaxReservedChunks * kSlotsPerReservedChunk));
}

struct Ledger {
  uint32_t capacity = 0;
  uint32_t most_reserved = 0;
  uint32_t never_lent = 0;  // so that a new job can start even while the borrowers are stalled
  uint32_t reserves_promised = 0;
  uint32_t reserves_in_hand = 0;
  uint32_t borrowed = 0;

  uint32_t committed() const { return reserves_in_hand + borrowed; }
  bool can_hand_over(uint32_t reserve) const { return committed() + reserve <= capacity; }

  uint32_t lendable() const {
    return capacity - std::min(capacity, reserves_promised + never_lent);
  }
  bool can_lend(uint32_t slots) const { return borrowed + slots <= lendable(); }

  // A new lane's reserve in chunks, or 0 if there is no room. Two chunks let small collectives run
  // back to back at one RTT each. Reserves shrink as the pool fills, to leave more for lending.
  uint32_t reserve_for_newcomer() const {
    const auto fits = [&](uint32_t chunks, uint32_t limit) {
      return reserves_promised + chunks * kSlotsPerReservedChunk <= limit;
    };
    if (fits(kMaxReservedChunks, capacity / 8)) return kMaxReservedChunks;
    if (fits(2, capacity / 4)) return 2;
    return fits(1, most_reserved) ? 1 : 0;
  }
};

}  // namespace weir
