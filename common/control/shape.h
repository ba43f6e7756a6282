// Trees in a form that is easy to grow and to alter.
#pragma once

#include <map>
#include <set>
#include <span>

#include "common/control/layout.h"
#include "common/control/network.h"

namespace weir::plan {

struct Shape {
  NodeId root{};
  std::map<NodeId, NodeId> parents;  // of the hosts, and of the aggregators below the root
  std::set<NodeId> combining_hosts;  // whose agents are aggregators
};

Shape shape_of(const Demand& demand, const Tree& tree);

// Leaves out the aggregators that nothing sends to. Empty if a host does not lead to the root.
std::optional<Tree> tree_of(const Demand& demand, const Shape& shape, uint16_t lanes);

// Shortest paths from a job's hosts to a root, which join as early as they can.
class Funnel {
 public:
  // `turn` chooses among equal paths. All hosts must reach the root.
  Funnel(const Network& network, const Demand& demand, NodeId root, size_t turn);

  // Aggregates wherever streams meet at a pool, but at most `levels` times below the root.
  Shape shape(unsigned levels) const;

 private:
  void lead_to_root(NodeId host, size_t turn);

  const Network& network_;
  const Demand& demand_;
  NodeId root_;
  std::map<NodeId, NodeId> next_;
  std::vector<std::pair<unsigned, NodeId>> forwarders_;  // with their distances, farthest first
};

// The shape without one of its inner aggregators, whose children go to its parent.
Shape without(Shape shape, NodeId aggregator);

// The shapes one step away: an aggregator dropped, added, moved or made root, or a child moved.
std::vector<Shape> neighbours(const Network& network, const Shape& shape);

}  // namespace weir::plan
