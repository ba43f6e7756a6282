#include "common/controller/deployment.h"

#include <algorithm>

namespace weir {
namespace {

using State = control::Installed::State;

}  // namespace

Deployment::Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
                       std::span<const Route> leaves, const Switches& switches)
    : plan_(plan),
      layout_(std::move(layout)),
      token_(token),
      tenant_(tenant),
      switches_(switches),
      lease_{.epoch = plan.epoch} {
  uint16_t first_lane = 0;
  for (const Tree& tree : layout_.trees) {
    add_tree(tree, first_lane, leaves);
    first_lane += tree.lanes;
  }
}

// Ranks come in order and bring the switches above them, so children are ordered by lowest rank.
void Deployment::add_tree(const Tree& tree, uint16_t first_lane, std::span<const Route> leaves) {
  std::vector<Vertex> vertices(tree.vertices.size(),
                               {.first_lane = first_lane, .lanes = tree.lanes});
  const auto route_to = [&](size_t vertex, QueuePair queue_pair) {
    return switches_.router.route_to(switches_.topology.address_of(tree.vertices[vertex].node),
                                     queue_pair);
  };
  const auto adopt = [&](size_t vertex, const Branch& child) {
    vertices[vertex].children.push_back(child);
    return queue_pair_of_edge(plan_.epoch, vertices[vertex].children.size() - 1);
  };
  std::vector<QueuePair>& queue_pairs = queue_pairs_.emplace_back();
  for (Rank rank = 0; rank < plan_.ranks; ++rank) {
    size_t vertex = tree.entries[rank];
    queue_pairs.push_back(adopt(vertex, {leaves[rank], rank}));
    for (; vertex != 0 && !vertices[vertex].parent; vertex = tree.vertices[vertex].parent) {
      const size_t parent = tree.vertices[vertex].parent;
      vertices[vertex].parent = route_to(
          parent, adopt(parent, {route_to(vertex, queue_pair_of_edge(plan_.epoch, kParentEdge)),
                                 rank, true}));
    }
  }
  for (size_t vertex = 0; vertex < vertices.size(); ++vertex) {
    if (vertices[vertex].children.empty()) continue;
    posts_.push_back({tree.vertices[vertex].node, std::move(vertices[vertex])});
  }
}

std::vector<control::Entry> Deployment::entries_of(Rank rank) const {
  std::vector<control::Entry> entries;
  for (const Tree& tree : layout_.trees) {
    const auto node = static_cast<uint16_t>(tree.vertices[tree.entries[rank]].node);
    entries.push_back({node, tree.lanes, queue_pairs_[entries.size()][rank]});
  }
  return entries;
}

void Deployment::renew() {
  for (Post& post : posts_) talk_to(post);
}

void Deployment::talk_to(Post& post) {
  while (const auto answer = switches_.tell(post.node, message_for(post))) {
    if (!take(post, *answer)) return;
  }
}

Control Deployment::message_for(const Post& post) const {
  const Vertex& vertex = post.vertex;
  if (post.latest.state >= State::kReady || lease_.order == control::Lease::Order::kRemove) {
    control::Lease lease = lease_;
    lease.first_lane = vertex.first_lane;
    return {token_, std::move(lease)};
  }
  const auto children = static_cast<uint16_t>(vertex.children.size());
  const uint16_t first = std::min(post.latest.children_known, children);
  const auto page = std::span(vertex.children)
                        .subspan(first, std::min<size_t>(kChildrenPerInstall, children - first));
  return {token_,
          control::Install{
              plan_,
              tenant_,
              children,
              first,
              {vertex.first_lane, vertex.lanes, vertex.parent, {page.begin(), page.end()}}}};
}

void Deployment::receive(const control::Installed& answer, Ipv4 from) {
  for (Post& post : posts_) {
    if (post.vertex.first_lane != answer.first_lane ||
        switches_.topology.address_of(post.node).ip != from)
      continue;
    if (take(post, answer)) talk_to(post);
  }
}

// A switch that has forgotten a whole vertex was restarted. Its numbers are lost, so only a new
// epoch will do.
bool Deployment::take(Post& post, const control::Installed& answer) {
  const control::Installed& before = post.latest;
  highest_epoch_seen_ = std::max(highest_epoch_seen_, answer.highest_epoch_seen);
  post.silent_heartbeats = 0;
  if (answer.state == State::kNoRoom && before.state < State::kReady) fault_ = Fault::kNoRoom;
  if (answer.state == State::kEpochTaken ||
      (answer.state == State::kUnknown && before.state >= State::kReady)) {
    fault_ = Fault::kLost;
  }
  if (fault_ != Fault::kNone || (before.state >= State::kReady && answer.state < before.state))
    return false;
  const bool has_grown =
      answer.state == State::kPartial && answer.children_known > before.children_known;
  post.latest = answer;
  ++post.answers;
  return has_grown;
}

void Deployment::tick() {
  for (Post& post : posts_) ++post.silent_heartbeats;
  renew();
}

void Deployment::start(Position start) {
  lease_.order = control::Lease::Order::kRun;
  lease_.start = start;
  renew();
}

void Deployment::retire(const Ranks& departed) {
  lease_.departed = departed;
  renew();
}

// If the message is lost, the lease runs out.
void Deployment::withdraw() {
  lease_.order = control::Lease::Order::kRemove;
  for (const Post& post : posts_) switches_.tell(post.node, message_for(post));
}

bool Deployment::is_installed() const {
  return fault_ == Fault::kNone && std::ranges::all_of(posts_, [](const Post& post) {
           return post.latest.state >= State::kReady;
         });
}

std::optional<NodeId> Deployment::unreachable_switch() const {
  for (const Post& post : posts_) {
    if (!switches_.topology.is_reachable(switches_.self, post.node)) return post.node;
  }
  return {};
}

std::optional<NodeId> Deployment::silent_switch() const {
  for (const Post& post : posts_) {
    if (post.silent_heartbeats > kSilentHeartbeats) return post.node;
  }
  return {};
}

std::vector<control::Installed> Deployment::reports() const {
  std::vector<control::Installed> reports;
  for (const Post& post : posts_) {
    reports.push_back(post.node == switches_.self
                          ? switches_.own->state_of(plan_.epoch, post.vertex.first_lane)
                          : post.latest);
  }
  return reports;
}

std::optional<uint64_t> Deployment::report_round() const {
  std::optional<uint64_t> round;
  for (const Post& post : posts_) {
    if (post.node == switches_.self || post.vertex.first_lane != 0) continue;
    round = std::min(round.value_or(post.answers), post.answers);
  }
  return round;
}

}  // namespace weir
