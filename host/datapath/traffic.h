// Which way the bytes of a host's finished collectives and messages went, summed over its ranks.
#pragma once

#include <array>
#include <cstdint>

#include "common/wire/aggregators.h"

namespace weir {

struct Traffic {
  // On trees, by the reason that their roots were not in a switch: kNone is through the switch.
  std::array<uint64_t, kFallbackReasonNames.size()> on_trees{};
  uint64_t direct = 0;

  uint64_t& on_tree(FallbackReason fallback) { return on_trees[static_cast<size_t>(fallback)]; }
};

}  // namespace weir
