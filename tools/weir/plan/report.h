// The result of `weir plan`, and its three output formats: text, JSON and Graphviz.
#pragma once

#include "switch/planner/planner.h"

namespace weir {

struct PlannedJob {
  Demand demand;
  Placement placement;
};

struct PlanReport {
  Fabric fabric;
  Topology topology;
  std::vector<PlannedJob> jobs;

  std::string_view policy() const { return kPolicyNames[static_cast<size_t>(fabric.policy)]; }
};

inline std::vector<Rank> ranks_entering(const Tree& tree, size_t vertex) {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < static_cast<Rank>(tree.entries.size()); ++rank) {
    if (tree.entries[rank] == vertex) ranks.push_back(rank);
  }
  return ranks;
}

inline constexpr auto kMediumNames =
    std::to_array<std::string_view>({"shared memory", "switches", "agents", "switches and agents"});

inline bool is_staged_at(const Layout& layout, uint64_t bytes) {
  return layout.is_staged && bytes >= layout.flat_below.bytes;
}

// A staged layout's trees differ only in which hosts lead, so the first two stand for all.
inline std::span<const Tree> trees_shown(const Layout& layout) {
  const std::span<const Tree> trees = layout.main_trees();
  return layout.is_staged ? trees.first(std::min<size_t>(2, trees.size())) : trees;
}

std::string describe(const Bottleneck& bottleneck, const Topology& topology);
std::string why_unplanned(const Demand& demand, const Topology& topology);

std::string format_text(const PlanReport& report);
std::string format_json(const PlanReport& report);
std::string format_dot(const PlanReport& report);

}  // namespace weir
