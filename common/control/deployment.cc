#include "common/control/deployment.h"

#include <algorithm>

#include "common/base/random.h"

namespace weir {
namespace {

using State = control::Installed::State;

// An agent gets longer than its ranks do, so that its death is reported by their names.
constexpr unsigned kExtraHeartbeatsOfAgent = 2;

// A node that is halfway to being given up gets this many more polls at each heartbeat. With one
// alone, a lossy path could make a live node seem dead.
constexpr unsigned kExtraPolls = 3;

}  // namespace

Deployment::Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
                       std::span<const Branch> leaves, const Nodes& nodes)
    : plan_(plan),
      layout_(std::move(layout)),
      token_(token),
      tenant_(tenant),
      tenant_id_(leaves.front().route.tenant),
      nodes_(nodes),
      lease_{.epoch = plan.epoch} {
  uint16_t first_lane = 0;
  for (const Tree& tree : layout_.trees) {
    const uint16_t lanes = lanes_per_vertex(tree);
    const auto end = static_cast<uint16_t>(first_lane + tree.lanes);
    for (; first_lane < end; first_lane += lanes) add_tree(tree, first_lane, lanes, leaves);
  }
}

// Each sender, in order, attaches the vertices above it, so children are sorted by their lowest
// rank.
void Deployment::add_tree(const Tree& tree, uint16_t first_lane, uint16_t lanes,
                          std::span<const Branch> leaves) {
  const Topology& topology = nodes_.topology;
  std::vector<Vertex> vertices(tree.vertices.size(), {.first_lane = first_lane, .lanes = lanes});
  const auto queue_pair_at = [&](size_t vertex, size_t edge) {
    return queue_pair_of_edge(plan_.epoch, edge, !topology.is_switch(tree.vertices[vertex].node));
  };
  const auto route_to = [&](size_t vertex, QueuePair queue_pair) {
    return nodes_.router.route_to(topology.address_of(tree.vertices[vertex].node), queue_pair);
  };
  const auto add_child = [&](size_t vertex, const Branch& child) {
    vertices[vertex].children.push_back(child);
    return queue_pair_at(vertex, vertices[vertex].children.size() - 1);
  };

  std::vector<QueuePair>& queue_pairs = queue_pairs_.emplace_back();
  for (size_t sender = 0; sender < leaves.size(); ++sender) {
    size_t vertex = tree.entries[sender];
    queue_pairs.push_back(add_child(vertex, leaves[sender]));
    for (; vertex != 0 && !vertices[vertex].parent; vertex = tree.vertices[vertex].parent) {
      const size_t parent = tree.vertices[vertex].parent;
      const Branch child{route_to(vertex, queue_pair_at(vertex, kParentEdge)), leaves[sender].rank,
                         Branch::kAggregator};
      vertices[vertex].parent = route_to(parent, add_child(parent, child));
    }
  }
  for (size_t vertex = 0; vertex < vertices.size(); ++vertex) {
    if (!vertices[vertex].children.empty())
      add_record(tree.vertices[vertex].node, std::move(vertices[vertex]));
  }
}

void Deployment::add_record(NodeId node, Vertex vertex) {
  uint64_t hash = derive_seed(derive_seed(layout_hash_, index_of(node)), vertex.first_lane);
  for (const Branch& child : vertex.children)
    hash = derive_seed(hash, static_cast<uint32_t>(child.route.remote.ip));
  layout_hash_ = static_cast<uint32_t>(hash);

  const Ipv4 address = nodes_.topology.address_of(node).ip;
  by_first_lane_[{address, vertex.first_lane}] = records_.size();
  records_.push_back({node, std::move(vertex)});
  ++records_[by_first_lane_.lower_bound({address, 0})->second].leased_vertices;
}

std::vector<control::Entry> Deployment::entries_of(size_t sender) const {
  std::vector<control::Entry> entries;
  for (const Tree& tree : layout_.trees) {
    const auto node = static_cast<uint16_t>(tree.vertices[tree.entries[sender]].node);
    const uint16_t lanes = lanes_per_vertex(tree);
    for (int left = tree.lanes; left > 0; left -= lanes)
      entries.push_back({node, lanes, queue_pairs_[entries.size()][sender]});
  }
  return entries;
}

void Deployment::renew() {
  for (VertexRecord& record : records_) {
    if (record.is_polled()) send_next(record);
  }
}

void Deployment::send_next(VertexRecord& record) {
  while (const auto answer = nodes_.tell(record.node, message_for(record))) {
    if (!take_reply(record, *answer)) return;
  }
}

Control Deployment::message_for(const VertexRecord& record) const {
  const Vertex& vertex = record.vertex;
  if (record.is_ready() || lease_.order == control::Lease::Order::kRemove) {
    control::Lease lease = lease_;
    lease.first_lane = vertex.first_lane;
    lease.vertices = record.leased_vertices;
    // The controller's own node already knows of the failure.
    lease.has_failed &= record.node != nodes_.self;
    return {token_, std::move(lease), tenant_id_};
  }
  const auto children = static_cast<uint16_t>(vertex.children.size());
  const uint16_t first = std::min(record.latest.children_known, children);
  const auto page = std::span(vertex.children)
                        .subspan(first, std::min<size_t>(kChildrenPerInstall, children - first));
  return {
      token_,
      control::Install{plan_,
                       tenant_,
                       children,
                       first,
                       {vertex.first_lane, vertex.lanes, vertex.parent, {page.begin(), page.end()}},
                       layout_hash_},
      tenant_id_};
}

void Deployment::receive(const control::Installed& answer, Ipv4 from) {
  const auto found = by_first_lane_.find({from, answer.first_lane});
  if (found == by_first_lane_.end()) return;
  VertexRecord& record = records_[found->second];
  if (take_reply(record, answer)) send_next(record);
}

// A node that has forgotten a vertex was restarted. It has lost its sequence numbers, so the job
// needs a new epoch.
bool Deployment::take_reply(VertexRecord& record, const control::Installed& answer) {
  highest_epoch_seen_ = std::max(highest_epoch_seen_, answer.highest_epoch_seen);
  record.silent_heartbeats = 0;
  if (answer.state == State::kNoRoom && !record.is_ready() && fault_ == Fault::kNone) {
    fault_ = nodes_.topology.is_switch(record.node) ? Fault::kNoRoom : Fault::kNoRoomInAgent;
  }
  if (answer.state == State::kEpochTaken || (answer.state == State::kUnknown && record.is_ready()))
    fault_ = Fault::kLost;
  if (fault_ != Fault::kNone || (record.is_ready() && answer.state < record.latest.state))
    return false;

  const bool has_grown =
      answer.state == State::kPartial && answer.children_known > record.latest.children_known;
  if (!record.is_ready() && answer.state >= State::kReady) ++vertices_ready_;
  record.latest = answer;
  ++record.answers;
  return has_grown;
}

void Deployment::tick() {
  silent_node_.reset();
  for (VertexRecord& record : records_) {
    const unsigned most = nodes_.most_silent_heartbeats() +
                          (nodes_.topology.is_switch(record.node) ? 0 : kExtraHeartbeatsOfAgent);
    if (record.is_polled() && ++record.silent_heartbeats > most && !silent_node_)
      silent_node_ = record.node;
    if (record.leased_vertices == 0 || record.silent_heartbeats <= most / 2) continue;
    for (unsigned poll = 0; poll < kExtraPolls; ++poll) send_next(record);
  }
  renew();
}

void Deployment::start(Position start) {
  lease_.order = control::Lease::Order::kRun;
  lease_.start = start;
  renew();
}

void Deployment::retire(const Ranks& departed, bool has_failed) {
  lease_.has_failed = has_failed;
  lease_.departed = departed;
  renew();
}

// If the message is lost, the lease runs out.
void Deployment::withdraw() {
  lease_.order = control::Lease::Order::kRemove;
  for (const VertexRecord& record : records_) {
    if (record.leased_vertices > 0) nodes_.tell(record.node, message_for(record));
  }
}

std::optional<NodeId> Deployment::unreachable_switch() const {
  const Topology& topology = nodes_.topology;
  if (std::exchange(checked_version_, topology.version()) == topology.version())
    return unreachable_switch_;
  const auto record = std::ranges::find_if(records_, [&](const VertexRecord& each) {
    return topology.is_switch(each.node) && !topology.is_reachable(nodes_.self, each.node);
  });
  return unreachable_switch_ =
             record == records_.end() ? std::nullopt : std::optional(record->node);
}

std::vector<control::Installed> Deployment::reports() const {
  std::vector<control::Installed> reports;
  for (const VertexRecord& record : records_) {
    if (record.leased_vertices == 0) continue;
    reports.push_back(record.node == nodes_.self
                          ? nodes_.own.state_of({tenant_id_, plan_.epoch}, record.vertex.first_lane)
                          : record.latest);
  }
  return reports;
}

std::optional<uint64_t> Deployment::report_round() const {
  std::optional<uint64_t> round;
  for (const VertexRecord& record : records_) {
    if (record.node == nodes_.self || record.vertex.first_lane != 0) continue;
    round = std::min(round.value_or(record.answers), record.answers);
  }
  return round;
}

}  // namespace weir
