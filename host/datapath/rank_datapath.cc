#include "host/datapath/rank_datapath.h"

namespace weir {
namespace {

// The latest position that an Accept may name.
constexpr Position kLacksNothing{CollectiveNumber(INT64_MAX / 2 - 1)};

Ranks roots_of(const Roster& roster) {
  Ranks roots;
  for (size_t rank = 0; rank < roster.size(); ++rank) {
    if (roster[rank].is_root) roots.push_back(static_cast<Rank>(rank));
  }
  return roots;
}

Plan plan_for_messages(const Assignment& assignment) {
  Plan plan = assignment.plan;
  plan.epoch = assignment.origin;
  return plan;
}

}  // namespace

RankDatapath::RankDatapath(const Assignment& assignment, CollectiveQueue& collectives,
                           TransferTable& transfers, Network& network, HostCores& cores)
    : assignment_(assignment),
      collectives_(collectives),
      network_(network),
      cores_(cores),
      messenger_(plan_for_messages(assignment), assignment.rank,
                 assignment.roster[assignment.rank].queue_pair(QpRole::kMessages), message_routes(),
                 transfers, cores),
      is_leaf_(assignment.is_leaf()) {}

Route RankDatapath::route_to(const Address& peer, QueuePair queue_pair) const {
  Route route = network_.route_to(peer, queue_pair);
  route.tenant = assignment_.tenant;
  return route;
}

std::vector<Route> RankDatapath::message_routes() const {
  std::vector<Route> routes;
  for (const RankAddress& peer : assignment_.roster) {
    routes.push_back(route_to(peer.address, peer.queue_pair(QpRole::kMessages)));
  }
  return routes;
}

std::vector<Branch> RankDatapath::leaves() const {
  std::vector<Branch> leaves;
  for (const Ranks& ranks : senders_of(assignment_.roster, assignment_.plan.features)) {
    const RankAddress& peer = assignment_.roster[ranks.front()];
    leaves.push_back(Branch::leaf(route_to(peer.address, peer.queue_pair(QpRole::kLeaf)), ranks));
  }
  return leaves;
}

std::vector<LaneParent> RankDatapath::parents() const {
  std::vector<LaneParent> parents;
  for (const control::Entry& entry : assignment_.entries) {
    const Address& address = network_.links().topology().address_of(NodeId{entry.node});
    const Route route = route_to(address, entry.queue_pair);
    for (size_t lane = 0; lane < entry.lanes; ++lane) parents.push_back({route, lane == 0});
  }
  for (const Rank root : roots_) {
    const RankAddress& peer = assignment_.roster[root];
    parents.push_back({route_to(peer.address, peer.queue_pair(QpRole::kRoot)), true});
  }
  return parents;
}

// A plan that may not change leaves no copies, so the next must start before any result has come.
bool RankDatapath::can_replay_from(Position start) const {
  if (assignment_.plan.may_change || !is_leaf_) return true;
  for (CollectiveNumber number = start.collective; number < collectives_.end(); ++number) {
    if (collectives_[number].chunks_left < collectives_[number].chunk_layout.chunks()) return false;
  }
  return true;
}

void RankDatapath::begin_epoch(const Assignment& assignment, std::unique_ptr<SlotAccount> account) {
  assignment_ = assignment;
  roots_ = roots_of(assignment.roster);
  if (!is_leaf_) return;
  if (assignment.plan.is_parked()) {
    first_unstable_ = std::max(first_unstable_, assignment.plan.start);
    return replay_buffer_.settle_before(assignment.plan.start, collectives_, assignment.rank);
  }
  const LeafName name{assignment.roster[assignment.rank].queue_pair(QpRole::kLeaf),
                      assignment.tenant, assignment.rank};
  leaf_.emplace(assignment.plan, name, parents(), collectives_, replay_buffer_, cores_);
  if (awaits_stability_) leaf_->prepare_to_leave();
  if (!account) return;
  const auto place =
      static_cast<size_t>(std::ranges::find(roots_, assignment.rank) - roots_.begin());
  root_.emplace(assignment.plan, static_cast<uint16_t>(assignment.lanes_in_trees() + place),
                leaves(), std::move(account), network_);
  root_->aggregator().retire(departed_);
}

Position RankDatapath::freeze() {
  if (!is_leaf_) return kLacksNothing;
  if (leaf_) {
    const Leaf::Frontier frontier = leaf_->hand_over();
    first_unwritten_ = frontier.first_unwritten;
    first_unstable_ = std::max(first_unstable_, frontier.first_unstable);
    leaf_.reset();
    root_.reset();
  }
  return std::min(first_unwritten_, {collectives_.live_end()});
}

void RankDatapath::settle_before(CollectiveNumber collective) {
  freeze();
  replay_buffer_.settle_before({collective}, collectives_, assignment_.rank);
  collectives_.finish_before(collective);
}

void RankDatapath::receive(QpRole role, RxPacket& packet, Time now) {
  const Header& header = packet.envelope.header;
  Counters& counters = network_.counters();
  if (role == QpRole::kMessages) return messenger_.receive(packet, now);
  if (!leaf_ || header.epoch != assignment_.plan.epoch) return counters.drop(Drop::kStale);
  if (role == QpRole::kLeaf) return leaf_->receive(packet, now);
  root_ ? root_->receive(packet, now) : counters.drop(Drop::kStale);
}

// Results go first, since they free slots.
Time RankDatapath::transmit(Time now) {
  const Time for_root = root_ ? root_->aggregator().transmit(now) : kNever;
  const Time for_leaf = leaf_ ? leaf_->transmit(now) : kNever;
  return std::min({for_root, for_leaf, messenger_.transmit(now)});
}

void RankDatapath::retire(const Ranks& departed) {
  if (departed.size() == departed_.size()) return;
  for (const Rank rank : departed) {
    if (rank < assignment_.plan.ranks && !std::ranges::binary_search(departed_, rank))
      messenger_.retire(rank);
  }
  departed_ = departed;
  if (root_) root_->aggregator().retire(departed);
}

void RankDatapath::await_stability() {
  awaits_stability_ = true;
  if (leaf_) leaf_->prepare_to_leave();
}

void RankDatapath::stop() {
  collectives_.abandon();
  await_stability();
  messenger_.stop();
}

uint64_t RankDatapath::delivered_bytes() const {
  const Position first = leaf_ ? leaf_->surely_written() : first_unwritten_;
  const CollectiveNumber oldest = collectives_.first();
  if (oldest == collectives_.end() || first.collective < oldest) return 0;
  const uint64_t chunks =
      first.collective == oldest ? first.chunk : collectives_[oldest].chunk_layout.chunks();
  return chunks * collectives_[oldest].stride();
}

bool RankDatapath::is_settled(CollectiveNumber collective) const {
  return messenger_.is_settled() && !(root_ && owes_results_before(root_->lane(), collective));
}

bool RankDatapath::is_stable_before(CollectiveNumber collective) {
  const Position end{collective};
  return first_unstable_ >= end || (leaf_ && leaf_->is_stable_before(end));
}

std::optional<Rank> RankDatapath::peer_cut_off(Duration limit) {
  for (size_t place = 0; leaf_ && place < roots_.size(); ++place) {
    if (std::ranges::binary_search(departed_, roots_[place])) continue;
    if (leaf_->is_silent_for(assignment_.lanes_in_trees() + place, limit)) return roots_[place];
  }
  const auto child = root_ ? root_->rank_cut_off(limit) : std::nullopt;
  return child ? child : messenger_.peer_cut_off(limit);
}

}  // namespace weir
