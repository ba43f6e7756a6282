// Which way the bytes of a host's finished collectives and messages went, summed over its ranks.
#pragma once

#include <array>
#include <cstdint>

#include "common/wire/aggregators.h"

namespace weir {

struct Traffic {
  // Bytes on trees, indexed by why their roots were not in a switch. kNone went through a switch.
  std::array<uint64_t, kFallbackReasonNames.size()> on_trees{};
  uint64_t direct = 0;  // bytes sent from agent to agent

  uint64_t& on_tree(FallbackReason fallback) { return on_trees[static_cast<size_t>(fallback)]; }
};

}  // namespace weir
