#include "common/control/deployment.h"

#include <algorithm>

#include "common/base/random.h"

namespace weir {
namespace {

using State = control::Installed::State;

// A dead agent's ranks are named first, which says more.
constexpr unsigned kSilentAgentHeartbeats = kSilentHeartbeats + 2;

// What each vertex is to its parent.
std::vector<Branch::Kind> kinds_of(const Tree& tree, std::span<const Route> leaves,
                                   const Topology& topology) {
  std::vector<Branch::Kind> kinds(tree.vertices.size(), Branch::kHost);
  for (const Tree::Vertex& vertex : tree.vertices) kinds[vertex.parent] = Branch::kAggregator;
  for (size_t rank = 0; rank < leaves.size(); ++rank) {
    const uint16_t entry = tree.entries[rank];
    if (leaves[rank].remote.ip != topology.address_of(tree.vertices[entry].node).ip)
      kinds[entry] = Branch::kAggregator;
  }
  return kinds;
}

}  // namespace

Deployment::Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
                       std::span<const Route> leaves, const Nodes& nodes)
    : plan_(plan),
      layout_(std::move(layout)),
      token_(token),
      tenant_(tenant),
      tenant_id_(leaves.front().tenant),
      nodes_(nodes),
      lease_{.epoch = plan.epoch} {
  uint16_t first_lane = 0;
  for (const Tree& tree : layout_.trees) {
    const uint16_t lanes = lanes_per_vertex(tree);
    const auto end = static_cast<uint16_t>(first_lane + tree.lanes);
    for (; first_lane < end; first_lane += lanes) add_tree(tree, first_lane, lanes, leaves);
  }
}

// Ranks come in order and bring the vertices above them, so children are ordered by lowest rank.
void Deployment::add_tree(const Tree& tree, uint16_t first_lane, uint16_t lanes,
                          std::span<const Route> leaves) {
  const Topology& topology = nodes_.topology;
  const std::vector<Branch::Kind> kinds = kinds_of(tree, leaves, topology);
  std::vector<Vertex> vertices(tree.vertices.size(), {.first_lane = first_lane, .lanes = lanes});
  const auto queue_pair_at = [&](size_t vertex, size_t edge) {
    return queue_pair_of_edge(plan_.epoch, edge, !topology.is_switch(tree.vertices[vertex].node));
  };
  const auto route_to = [&](size_t vertex, QueuePair queue_pair) {
    return nodes_.router.route_to(topology.address_of(tree.vertices[vertex].node), queue_pair);
  };
  const auto adopt = [&](size_t vertex, const Branch& child) {
    vertices[vertex].children.push_back(child);
    return queue_pair_at(vertex, vertices[vertex].children.size() - 1);
  };

  std::vector<QueuePair>& queue_pairs = queue_pairs_.emplace_back();
  for (Rank rank = 0; rank < plan_.ranks; ++rank) {
    size_t vertex = tree.entries[rank];
    queue_pairs.push_back(adopt(vertex, {leaves[rank], rank}));
    for (; vertex != 0 && !vertices[vertex].parent; vertex = tree.vertices[vertex].parent) {
      const size_t parent = tree.vertices[vertex].parent;
      const Branch child{route_to(vertex, queue_pair_at(vertex, kParentEdge)), rank, kinds[vertex]};
      vertices[vertex].parent = route_to(parent, adopt(parent, child));
    }
  }
  for (size_t vertex = 0; vertex < vertices.size(); ++vertex) {
    if (!vertices[vertex].children.empty())
      add_post(tree.vertices[vertex].node, std::move(vertices[vertex]));
  }
}

void Deployment::add_post(NodeId node, Vertex vertex) {
  uint64_t hash = derive_seed(derive_seed(layout_hash_, index_of(node)), vertex.first_lane);
  for (const Branch& child : vertex.children)
    hash = derive_seed(hash, static_cast<uint32_t>(child.route.remote.ip));
  layout_hash_ = static_cast<uint32_t>(hash);

  const Ipv4 address = nodes_.topology.address_of(node).ip;
  by_first_lane_[{address, vertex.first_lane}] = posts_.size();
  posts_.push_back({node, std::move(vertex)});
  ++posts_[by_first_lane_.lower_bound({address, 0})->second].speaks_for;
}

std::vector<control::Entry> Deployment::entries_of(Rank rank) const {
  std::vector<control::Entry> entries;
  for (const Tree& tree : layout_.trees) {
    const auto node = static_cast<uint16_t>(tree.vertices[tree.entries[rank]].node);
    const uint16_t lanes = lanes_per_vertex(tree);
    for (int left = tree.lanes; left > 0; left -= lanes)
      entries.push_back({node, lanes, queue_pairs_[entries.size()][rank]});
  }
  return entries;
}

void Deployment::renew() {
  for (Post& post : posts_) {
    if (post.is_spoken_to()) talk_to(post);
  }
}

void Deployment::talk_to(Post& post) {
  while (const auto answer = nodes_.tell(post.node, message_for(post))) {
    if (!take(post, *answer)) return;
  }
}

Control Deployment::message_for(const Post& post) const {
  const Vertex& vertex = post.vertex;
  if (post.is_ready() || lease_.order == control::Lease::Order::kRemove) {
    control::Lease lease = lease_;
    lease.first_lane = vertex.first_lane;
    lease.vertices = post.speaks_for;
    // The controller's own node knows.
    lease.has_failed &= post.node != nodes_.self;
    return {token_, std::move(lease), tenant_id_};
  }
  const auto children = static_cast<uint16_t>(vertex.children.size());
  const uint16_t first = std::min(post.latest.children_known, children);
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
  Post& post = posts_[found->second];
  if (take(post, answer)) talk_to(post);
}

// A node that has forgotten a vertex was restarted. Its numbers are lost, so the epoch must change.
bool Deployment::take(Post& post, const control::Installed& answer) {
  highest_epoch_seen_ = std::max(highest_epoch_seen_, answer.highest_epoch_seen);
  post.silent_heartbeats = 0;
  if (answer.state == State::kNoRoom && !post.is_ready() && fault_ == Fault::kNone) {
    fault_ = nodes_.topology.is_switch(post.node) ? Fault::kNoRoom : Fault::kNoRoomInAgent;
  }
  if (answer.state == State::kEpochTaken || (answer.state == State::kUnknown && post.is_ready()))
    fault_ = Fault::kLost;
  if (fault_ != Fault::kNone || (post.is_ready() && answer.state < post.latest.state)) return false;

  const bool has_grown =
      answer.state == State::kPartial && answer.children_known > post.latest.children_known;
  if (!post.is_ready() && answer.state >= State::kReady) ++posts_ready_;
  post.latest = answer;
  ++post.answers;
  return has_grown;
}

void Deployment::tick() {
  silent_node_.reset();
  for (Post& post : posts_) {
    const unsigned most =
        nodes_.topology.is_switch(post.node) ? kSilentHeartbeats : kSilentAgentHeartbeats;
    if (post.is_spoken_to() && ++post.silent_heartbeats > most && !silent_node_)
      silent_node_ = post.node;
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
  for (const Post& post : posts_) {
    if (post.speaks_for > 0) nodes_.tell(post.node, message_for(post));
  }
}

std::optional<NodeId> Deployment::unreachable_switch() const {
  const Topology& topology = nodes_.topology;
  if (std::exchange(checked_version_, topology.version()) == topology.version())
    return unreachable_switch_;
  const auto post = std::ranges::find_if(posts_, [&](const Post& each) {
    return topology.is_switch(each.node) && !topology.is_reachable(nodes_.self, each.node);
  });
  return unreachable_switch_ = post == posts_.end() ? std::nullopt : std::optional(post->node);
}

std::vector<control::Installed> Deployment::reports() const {
  std::vector<control::Installed> reports;
  for (const Post& post : posts_) {
    if (post.speaks_for == 0) continue;
    reports.push_back(post.node == nodes_.self
                          ? nodes_.own.state_of({tenant_id_, plan_.epoch}, post.vertex.first_lane)
                          : post.latest);
  }
  return reports;
}

std::optional<uint64_t> Deployment::report_round() const {
  std::optional<uint64_t> round;
  for (const Post& post : posts_) {
    if (post.node == nodes_.self || post.vertex.first_lane != 0) continue;
    round = std::min(round.value_or(post.answers), post.answers);
  }
  return round;
}

}  // namespace weir
