#include "common/fabric/topology.h"

#include <algorithm>

namespace weir {
namespace {

// Path counts saturate here: above any job's number of lanes, and small enough to multiply.
constexpr unsigned kMaxPathsCounted = 4096;

}  // namespace

Topology::Topology(const Fabric& fabric)
    : graph_(std::make_shared<Graph>(fabric)),
      is_up_(fabric.links.size(), true),
      tables_(std::make_shared<Tables>()) {}

Topology Topology::unshared() const {
  Topology copy = *this;
  copy.tables_ = std::make_shared<Tables>();
  return copy;
}

void Topology::set_link_up(size_t link, bool is_up) {
  if (is_up_[link] == is_up) return;
  is_up_[link] = is_up;
  ++version_;
  tables_ = std::make_shared<Tables>();
}

unsigned Topology::hops(NodeId from, NodeId to) const {
  if (from == to) return 0;
  const EcmpGroup group = ecmp_group_at(from, destination_for(to));
  return group.count == 0 ? kUnreachable : group.beyond.hops + 1U;
}

std::vector<DirectedLink> Topology::next_hops(NodeId from, NodeId to) const {
  const Destination destination = destination_for(to);
  const EcmpGroup group = ecmp_group_at(from, destination);
  std::vector<DirectedLink> links;
  if (group.count == 0) return links;
  for (const DirectedLink& link : graph_->links_from(from)) {
    if (distance_via(link, destination).hops == group.beyond.hops) links.push_back(link);
  }
  return links;
}

std::optional<DirectedLink> Topology::next_hop(NodeId from, NodeId to, uint16_t flow) const {
  return select_hop(from, destination_for(to), flow);
}

std::vector<DirectedLink> Topology::path(NodeId from, NodeId to, uint16_t flow) const {
  const Destination destination = destination_for(to);
  std::vector<DirectedLink> links;
  for (auto link = select_hop(from, destination, flow); link;
       link = select_hop(link->to, destination, flow)) {
    links.push_back(*link);
    // Shortcut for a single-homed host: at its switch, take its link without scanning every port.
    if (destination.last_hops == 0) continue;
    const DirectedLink& last = graph_->links_from(to).front();
    if (last.to != link->to) continue;
    links.push_back(graph_->reverse_of(last));
    break;
  }
  return links;
}

EcmpSelector Topology::ecmp_selector(NodeId from, NodeId to) const {
  return ecmp_selector_of(ecmp_group_at(from, destination_for(to)), from, to);
}

// The offset is a hash of both nodes, so that jobs of one lane do not all take the first hop.
EcmpSelector Topology::ecmp_selector_of(const EcmpGroup& group, NodeId from, NodeId to) {
  return {group.count, group.beyond.paths,
          static_cast<uint16_t>(derive_seed(index_of(from), index_of(to)))};
}

std::optional<DirectedLink> Topology::select_hop(NodeId from, const Destination& destination,
                                                 uint16_t flow) const {
  const EcmpGroup group = ecmp_group_at(from, destination);
  if (group.count == 0) return {};
  uint32_t to_skip = ecmp_selector_of(group, from, destination.node).choose(flow);
  for (const DirectedLink& link : graph_->links_from(from)) {
    if (distance_via(link, destination).hops == group.beyond.hops && to_skip-- == 0) return link;
  }
  return {};
}

Topology::EcmpGroup Topology::ecmp_group_at(NodeId from, const Destination& destination) const {
  EcmpGroup best;
  if (from == destination.node) return best;
  for (const DirectedLink& link : graph_->links_from(from)) {
    const Distance distance = distance_via(link, destination);
    if (distance.hops == kUnreachable || distance.hops > best.beyond.hops) continue;
    if (distance.hops < best.beyond.hops) best = {distance, 0};
    best.beyond.paths = std::max(best.beyond.paths, distance.paths);
    ++best.count;
  }
  return best;
}

Topology::Distance Topology::distance_via(const DirectedLink& link,
                                          const Destination& destination) const {
  if (!is_up_[link.link]) return {};
  if (link.to == destination.node) return {0, 1};
  if (graph_->is_host(link.to) || destination.table == nullptr) return {};
  Distance distance = (*destination.table)[row_of(link.to)];
  if (distance.hops != kUnreachable) distance.hops += destination.last_hops;
  return distance;
}

Topology::Destination Topology::destination_for(NodeId to) const {
  const auto links = graph_->links_from(to);
  if (!graph_->is_host(to) || links.size() != 1) return {to, &table_for(to), 0};
  const DirectedLink& only = links.front();
  if (!is_up_[only.link] || graph_->is_host(only.to)) return {to, nullptr, 0};
  return {to, &table_for(only.to), 1};
}

const Topology::Table& Topology::table_for(NodeId to) const {
  const auto [entry, is_new] = tables_->try_emplace(to);
  if (is_new) entry->second = search_from(to);
  return entry->second;
}

size_t Topology::row_of(NodeId node) const {
  return std::min(index_of(node), graph_->switch_count());
}

// Breadth-first search, so a node's path count is complete before the node is expanded.
Topology::Table Topology::search_from(NodeId to) const {
  constexpr Distance kAtDestination{0, 1};
  Table table(graph_->switch_count() + 1);
  if (!graph_->is_host(to)) table[row_of(to)] = kAtDestination;
  std::vector<NodeId> found{to};
  for (size_t next = 0; next < found.size(); ++next) {
    const Distance near = next == 0 ? kAtDestination : table[row_of(found[next])];
    for (const DirectedLink& link : graph_->links_from(found[next])) {
      if (!is_up_[link.link] || graph_->is_host(link.to)) continue;
      Distance& far = table[row_of(link.to)];
      if (far.hops <= near.hops) continue;
      if (far.hops == kUnreachable) found.push_back(link.to);
      far.hops = static_cast<uint16_t>(near.hops + 1);
      far.paths =
          static_cast<uint16_t>(std::min<unsigned>(far.paths + near.paths, kMaxPathsCounted));
    }
  }
  return table;
}

}  // namespace weir
