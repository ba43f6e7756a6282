// The planner's model of a fabric: each link's capacity and delay, and each pool's size.
#pragma once

#include <map>
#include <vector>

#include "common/aggregator/pool_limits.h"
#include "common/fabric/fabric.h"
#include "common/fabric/topology.h"

namespace weir::plan {

// One direction of a link, assuming that every frame carries a whole chunk.
struct LinkParams {
  double bits_per_second = 0;  // of payload
  double frame_seconds = 0;    // the serialisation time of one frame
  double delay_seconds = 0;
  bool has_rate = false;  // false if the fabric file gives none, and the default is assumed
};

class NetworkModel {
 public:
  // A switch that the controller cannot reach counts as having no pool.
  NetworkModel(const Fabric& fabric, const Topology& topology, NodeId controller);

  const Fabric& fabric() const { return fabric_; }
  const Topology& topology() const { return topology_; }
  size_t node_count() const { return topology_.graph().node_count(); }
  double chunk_bits() const { return chunk_bits_; }

  // The serialisation time of a frame with this payload, as a fraction of a full frame's.
  double frame_share(double payload_bits) const;

  // By `DirectedLink::index`.
  const std::vector<LinkParams>& links() const { return links_; }

  // One full frame's, along the path that control frames take.
  double delay_seconds(NodeId from, NodeId to) const;

  const Switch& switch_at(NodeId node) const { return fabric_.switches[index_of(node)]; }
  const PoolLimits& pool(NodeId node) const { return pools_[index_of(node)]; }
  uint32_t pool_slots(NodeId node) const { return pool(node).slots; }

  // Whether the node is a switch with enough slots for one lane's smallest reserve.
  bool is_switch_with_pool(NodeId node) const;
  // In the fabric file's order.
  const std::vector<NodeId>& switches_with_pools() const { return switches_with_pools_; }

 private:
  const Fabric& fabric_;
  Topology topology_;  // a deep copy, because another thread may own the original
  double chunk_bits_;
  std::vector<LinkParams> links_;
  std::vector<PoolLimits> pools_;
  std::vector<NodeId> switches_with_pools_;
  mutable std::map<NodeId, std::vector<float>> delays_;  // by destination and source; 0 if unknown
};

}  // namespace weir::plan
