#include "common/control/network_model.h"

#include <cmath>

#include "common/aggregator/slot_account.h"
#include "common/wire/flow.h"
#include "common/wire/header.h"

namespace weir::plan {
namespace {

constexpr size_t kOverheadBytes =
    kEthernetBytes + kIpv4Bytes + kUdpBytes + kBthBytes + kHeaderBytes + kIcrcBytes + kFramingBytes;

LinkParams params_for(const LinkModel& given, double chunk_bits) {
  const LinkModel model = with_defaults(given);
  const double frame_seconds =
      (chunk_bits + 8 * kOverheadBytes) / static_cast<double>(model.bits_per_second);
  return {chunk_bits / frame_seconds, frame_seconds, to_seconds(model.delay),
          given.bits_per_second != 0};
}

}  // namespace

double NetworkModel::frame_share(double payload_bits) const {
  return (payload_bits + 8 * kOverheadBytes) / (chunk_bits_ + 8 * kOverheadBytes);
}

NetworkModel::NetworkModel(const Fabric& fabric, const Topology& topology, NodeId controller)
    : fabric_(fabric),
      topology_(topology.unshared()),
      chunk_bits_(8 * static_cast<double>(payload_bytes_for(fabric.mtu))) {
  for (const Link& link : fabric.links) {
    links_.insert(links_.end(), 2, params_for(link.model, chunk_bits_));
  }
  for (const Switch& node : fabric.switches) {
    const auto id = static_cast<NodeId>(pools_.size());
    pools_.push_back(topology_.is_reachable(controller, id) ? pool_limits(fabric, node)
                                                            : PoolLimits{});
    if (is_switch_with_pool(id)) switches_with_pools_.push_back(id);
  }
  for (const Host& node : fabric.hosts) pools_.push_back(pool_limits(fabric, node));
}

bool NetworkModel::is_switch_with_pool(NodeId node) const {
  return topology_.is_switch(node) && pool_slots(node) >= kSlotsPerReservedChunk;
}

double NetworkModel::delay_seconds(NodeId from, NodeId to) const {
  if (from == to) return 0;
  float& known = delays_.try_emplace(to, node_count()).first->second[index_of(from)];
  if (known > 0) return known;
  const auto hop = topology_.next_hop(from, to, kControlFlow);
  if (!hop) return INFINITY;
  const LinkParams& link = links_[hop->index()];
  return known = static_cast<float>(link.frame_seconds + link.delay_seconds +
                                    delay_seconds(hop->to, to));
}

}  // namespace weir::plan
