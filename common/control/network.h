// A fabric as the planner sees it: what each link carries, and what each pool holds.
#pragma once

#include <vector>

#include "common/aggregator/pool_limits.h"
#include "common/fabric/fabric.h"
#include "common/fabric/topology.h"

namespace weir::plan {

// One direction of a link, under frames that each carry a whole chunk.
struct Wire {
  double bits_per_second = 0;  // of payload
  double frame_seconds = 0;
  double delay_seconds = 0;
  bool has_rate = false;  // or else the rate is only assumed
};

class Network {
 public:
  // A switch that the controller cannot reach counts as having no pool.
  Network(const Fabric& fabric, const Topology& topology, NodeId controller);

  const Fabric& fabric() const { return fabric_; }
  const Topology& topology() const { return topology_; }
  size_t node_count() const { return topology_.graph().node_count(); }
  double chunk_bits() const { return chunk_bits_; }

  // How long a frame with so many bits of payload takes, beside one with a whole chunk.
  double frame_share(double payload_bits) const;

  // By `DirectedLink::index`.
  const std::vector<Wire>& wires() const { return wires_; }

  const Switch& switch_at(NodeId node) const { return fabric_.switches[index_of(node)]; }
  const PoolLimits& pool(NodeId node) const { return pools_[index_of(node)]; }
  uint32_t pool_slots(NodeId node) const { return pool(node).slots; }

  // Whether it has the slots for a lane's least reserve.
  bool is_switch_with_pool(NodeId node) const;
  // In the file's order.
  const std::vector<NodeId>& switches_with_pools() const { return switches_with_pools_; }

 private:
  const Fabric& fabric_;
  Topology topology_;  // with tables of its own, since another thread may own the original
  double chunk_bits_;
  std::vector<Wire> wires_;
  std::vector<PoolLimits> pools_;
  std::vector<NodeId> switches_with_pools_;
};

}  // namespace weir::plan
