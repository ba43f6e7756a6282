// A vertex is one aggregator's position in an aggregation tree: its lanes, parent and children.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/frame_builder.h"

namespace weir {

// A vertex's edges are numbered: one for each child, and kParentEdge for its parent.
inline constexpr size_t kParentEdge = kMaxRanks;
inline constexpr size_t kEdgesPerEpoch = 2 * size_t{kMaxRanks};

inline constexpr size_t kEpochsOfEdges = 1024;

// In an agent, the lower half of the queue pairs belongs to its ranks.
inline constexpr size_t kFirstEdgeInAgent = kEpochsOfEdges * kEdgesPerEpoch;

// An edge's QP is computed, so no QPs need allocating. Consecutive epochs get different QPs, as a
// second guard against another job's frames.
constexpr QueuePair queue_pair_of_edge(Epoch epoch, size_t edge, bool in_agent) {
  return data_queue_pair((in_agent ? kFirstEdgeInAgent : 0) +
                         (epoch.counter - 1) % kEpochsOfEdges * kEdgesPerEpoch + edge);
}
constexpr size_t edge_of(Epoch epoch, QueuePair queue_pair, bool in_agent) {
  return index_of(queue_pair) - index_of(queue_pair_of_edge(epoch, 0, in_agent));
}

struct Branch {
  enum Kind : uint8_t {
    kRank,
    kAggregator,
    kHost,  // the sum of one host's ranks, whose losses can still be forgiven
  };

  Route route;
  Rank rank = 0;  // the lowest rank in this subtree
  Kind kind = kRank;

  static Branch leaf(const Route& route, const Ranks& ranks) {
    return {route, ranks.front(), ranks.size() > 1 ? kHost : kRank};
  }

  bool is_rank() const { return kind == kRank; }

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
