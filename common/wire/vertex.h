// An aggregator's place in a tree.
#pragma once

#include <optional>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/route.h"

namespace weir {

// A vertex in a switch has an edge for each child, and this one for its parent.
inline constexpr size_t kParentEdge = kMaxRanks;
inline constexpr size_t kEdgesPerEpoch = 2 * size_t{kMaxRanks};

// Nobody has to hand these out. Neighbouring epochs get different ones, as a second guard against
// another job's frames.
constexpr QueuePair queue_pair_of_edge(Epoch epoch, size_t edge) {
  return data_queue_pair((epoch.counter - 1) % 1024 * kEdgesPerEpoch + edge);
}
constexpr size_t edge_of(Epoch epoch, QueuePair queue_pair) {
  return index_of(queue_pair) - index_of(queue_pair_of_edge(epoch, 0));
}

struct Branch {
  Route route;
  Rank rank = 0;  // for a switch, the lowest below it
  bool is_switch = false;

  bool operator==(const Branch&) const = default;
};

struct Vertex {
  uint16_t first_lane = 0;
  uint16_t lanes = 1;
  std::optional<Route> parent;
  std::vector<Branch> children;  // in the order that reproducible mode adds them

  bool operator==(const Vertex&) const = default;
};

}  // namespace weir
