// A reference model of layouts' resource use and rates, which shares no code with the planner. It
// gets its slots from the real Pool.
#pragma once

#include "switch/planner/planner.h"

namespace weir::test {

struct Lane {
  std::vector<double> frames;  // for each chunk, by directed link
  std::vector<NodeId> aggregators;
  std::map<NodeId, double> hold_seconds;  // by aggregator
};

struct Usage {
  std::vector<const Lane*> lanes;
  uint32_t window_chunks = 0;
};

class Model {
 public:
  Model(const Fabric& fabric, const Topology& topology) : fabric_(fabric), topology_(topology) {}

  Lane lane_of(const Demand& demand, const Tree& tree, uint16_t number) const;
  std::vector<Lane> lanes_of(const Demand& demand, const Layout& layout) const;

  // All rates are in chunks a second.
  double chunk_bits() const;
  double capacity(size_t directed_link) const;

  // What each job's slots and window allow. Empty if a pool refuses a reserve.
  std::vector<double> slot_bounds(std::span<const Demand> demands,
                                  std::span<const Usage> usages) const;

  // The greatest rate that all can have at once.
  double common_rate(std::span<const Demand> demands, std::span<const Usage> usages) const;

  // An upper bound on the rate of a job that runs alone on these lanes.
  double upper_bound(const Usage& usage) const;

  // The highest utilisation of any link at these rates.
  double fullest_link(std::span<const Usage> usages, std::span<const double> rates) const;

 private:
  const Node& node(NodeId id) const;

  const Fabric& fabric_;
  const Topology& topology_;
};

Usage usage_of(const std::vector<Lane>& lanes, uint32_t window_chunks);

struct Instance {
  Fabric fabric;
  std::vector<Demand> demands;
};

struct Sizes {
  unsigned switches = 0;
  unsigned hosts = 0;
  unsigned jobs = 0;
  unsigned ranks = 0;
};

// Switches in a random connected graph, with unequal links and pools. Each job has its own tenant.
Instance random_instance(uint64_t seed, Sizes sizes);

}  // namespace weir::test
