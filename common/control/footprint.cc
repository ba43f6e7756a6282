#include "common/control/footprint.h"

#include <algorithm>
#include <cmath>

#include "common/control/trees.h"

namespace weir::plan {
namespace {

// Keeps the rate of a job that never leaves its host finite.
constexpr double kLeastHoldSeconds = 1e-6;

// How often a chunk waits behind its own copies. Fitted to the simulator, which gives about 1 on
// idle links and 2 on busy ones.
constexpr double kWaits = 1.5;

void add_stake(Footprint& footprint, NodeId node, double hold_seconds) {
  auto stake = std::ranges::lower_bound(footprint.stakes, node, {}, &Footprint::Stake::node);
  if (stake == footprint.stakes.end() || stake->node != node) {
    stake = footprint.stakes.insert(stake, {node});
  }
  ++stake->lanes;
  stake->hold_seconds = std::max(stake->hold_seconds, hold_seconds);
}

}  // namespace

void Tracer::Tally::add(uint32_t wire, uint32_t count) {
  if (frames[wire] == 0) wires.push_back(wire);
  frames[wire] += count;
}

void Tracer::Tally::clear() {
  for (const uint32_t wire : wires) frames[wire] = 0;
  wires.clear();
}

Tracer::Tracer(const Network& network) : network_(network) {
  lane_.frames.resize(network.wires().size());
  layout_.frames.resize(network.wires().size());
}

std::optional<Footprint> Tracer::trace(const Demand& demand, const Layout& layout) {
  Footprint footprint;
  is_cut_ = false;
  for_each_main_lane(demand, layout,
                     [&](const Tree& tree) { trace_lane(demand, tree, footprint); });
  collect_loads(footprint);
  if (is_cut_ || footprint.lanes == 0) return {};
  return footprint;
}

// A slot is held while credit goes down, the chunk up, its result down and the confirmation up.
// Below the root, credit and confirmation have only the way to that aggregator's own ranks.
// Credit and confirmations ride on other chunks, so all four wait for whole frames.
void Tracer::trace_lane(const Demand& demand, const Tree& tree, Footprint& footprint) {
  const uint16_t flow = flow_of_lane(static_cast<uint16_t>(footprint.lanes++));
  std::vector<double> trips(tree.vertices.size());
  const auto join = [&](NodeId child, double trip_below, uint16_t vertex) {
    const NodeId parent = tree.vertices[vertex].node;
    const double trip = follow(child, parent, flow) + follow(parent, child, flow);
    trips[vertex] = std::max(trips[vertex], trip_below + trip);
  };
  for (size_t rank = 0; rank < demand.hosts.size(); ++rank) {
    join(demand.hosts[rank], 0, tree.entries[rank]);
  }
  for (size_t index = tree.vertices.size() - 1; index > 0; --index) {
    join(tree.vertices[index].node, trips[index], tree.vertices[index].parent);
  }
  const double common_seconds = std::max(kLeastHoldSeconds, trips[0] + kWaits * finish_lane());
  footprint.hold_seconds = std::max(footprint.hold_seconds, common_seconds + trips[0]);
  for (size_t index = 0; index < tree.vertices.size(); ++index) {
    add_stake(footprint, tree.vertices[index].node, common_seconds + trips[index]);
  }
}

double Tracer::follow(NodeId from, NodeId to, uint16_t flow) {
  ++paths_followed_;
  const std::vector<DirectedLink> path = network_.topology().path(from, to, flow);
  if (path.empty() && from != to) is_cut_ = true;
  double seconds = 0;
  for (const DirectedLink& link : path) {
    const Wire& wire = network_.wires()[link.index()];
    seconds += wire.frame_seconds + wire.delay_seconds;
    lane_.add(static_cast<uint32_t>(link.index()), 1);
  }
  return seconds;
}

// Returns how long the last copy of a chunk waits behind the others.
double Tracer::finish_lane() {
  double wait_seconds = 0;
  for (const uint32_t wire : lane_.wires) {
    const uint32_t frames = lane_.frames[wire];
    wait_seconds = std::max(wait_seconds, (frames - 1) * network_.wires()[wire].frame_seconds);
    layout_.add(wire, frames);
  }
  lane_.clear();
  return wait_seconds;
}

void Tracer::collect_loads(Footprint& footprint) {
  std::ranges::sort(layout_.wires);
  footprint.lone_bits_per_second = INFINITY;
  for (const uint32_t wire : layout_.wires) {
    const double copies = static_cast<double>(layout_.frames[wire]) / footprint.lanes;
    footprint.loads.push_back({wire, copies});
    const double allowed = network_.wires()[wire].bits_per_second / copies;
    if (allowed >= footprint.lone_bits_per_second) continue;
    footprint.lone_bits_per_second = allowed;
    footprint.tightest_wire = wire;
  }
  layout_.clear();
}

}  // namespace weir::plan
