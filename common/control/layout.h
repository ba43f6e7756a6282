// What a job asks of the planner, and where the planner puts its aggregators.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/rank.h"
#include "common/fabric/topology.h"
#include "common/wire/aggregators.h"
#include "common/wire/plan.h"

namespace weir {

// Of all a job's trees together.
inline constexpr unsigned kMaxTreeLanes = 32;

inline constexpr size_t kMaxStagedLanes = 64;  // besides as many flat ones as trees may have

// Switches that aggregate, and in a staged layout agents too. An edge follows the lane's path,
// through switches that only forward it.
struct Tree {
  struct Vertex {
    NodeId node{};
    uint16_t parent = 0;  // the root's is 0

    bool operator==(const Vertex&) const = default;
  };

  // The root is first, parents come before their children, and no node comes twice.
  std::vector<Vertex> vertices;
  std::vector<uint16_t> entries;  // for each rank, the vertex that it sends to
  uint16_t lanes = 1;

  // Whether a vertex below the root adds anything but the ranks of its own host.
  bool is_deep(std::span<const NodeId> hosts) const {
    for (size_t rank = 0; rank < entries.size(); ++rank) {
      const Vertex& entry = vertices[entries[rank]];
      if (entries[rank] != 0 && (entry.parent != 0 || entry.node != hosts[rank])) return true;
    }
    return false;
  }

  bool operator==(const Tree&) const = default;
};

// Lanes are numbered through the trees in order, and then through the agents.
struct Layout {
  std::vector<Tree> trees;
  std::vector<Rank> agent_roots;  // one lane each; ascending, and at most one rank of a host
  uint16_t window_chunks = 0;

  // If staged, it has only trees. The last ones may be flat, for collectives below a size.
  bool is_staged = false;
  uint16_t flat_lanes = 0;
  FlatLimits flat_below;

  // Its outline, if that differs. At most one: a Layout cannot hold an optional of itself.
  std::vector<Layout> host_layout;

  unsigned tree_lanes() const {
    unsigned lanes = 0;
    for (const Tree& tree : trees) lanes += tree.lanes;
    return lanes;
  }

  bool is_deep(std::span<const NodeId> hosts) const {
    return std::ranges::any_of(trees, [&](const Tree& tree) { return tree.is_deep(hosts); });
  }

  // All but those of the flat lanes.
  std::span<const Tree> main_trees() const {
    size_t count = trees.size();
    for (unsigned lanes = 0; lanes < flat_lanes;) lanes += trees[--count].lanes;
    return std::span(trees).first(count);
  }

  bool operator==(const Layout&) const = default;
};

// One for each job, or none if it can have none.
using Layouts = std::vector<std::optional<Layout>>;

// Asked now and then during a search, which ends early once this is true.
using GiveUp = std::function<bool()>;

struct Demand {
  std::string tenant;
  std::vector<NodeId> hosts;      // by rank
  std::vector<bool> can_be_root;  // by rank: whether its agent has room for a lane
  Aggregators aggregators = Aggregators::kAuto;
  Stages stages = Stages::kAuto;
  std::string name;
  std::optional<Layout> current;
  bool is_pinned = false;    // keep `current` while its nodes can be reached
  bool is_stranded = false;  // it has lost its plan in mid-run, so the search is kept short
  bool needs_order = false;  // it uses reproducible mode, so none of its trees may be deep
};

}  // namespace weir
