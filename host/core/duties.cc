#include "host/core/duties.h"

namespace weir {
namespace {

Ranks roots_of(const Roster& roster) {
  Ranks roots;
  for (size_t rank = 0; rank < roster.size(); ++rank) {
    if (roster[rank].is_root) roots.push_back(static_cast<Rank>(rank));
  }
  return roots;
}

std::vector<Route> routes_to_all(const Roster& roster, Duty duty, const Network& network) {
  std::vector<Route> routes;
  for (const Seat& seat : roster) {
    routes.push_back(network.route_to(seat.address, seat.queue_pair(duty)));
  }
  return routes;
}

std::vector<Route> routes_to_roots(const Assignment& assignment, const Network& network) {
  if (assignment.plan.is_in_switch()) {
    return {assignment.plan.lanes, assignment.switch_route};
  }
  Roster roots = assignment.roster;
  std::erase_if(roots, [](const Seat& seat) { return !seat.is_root; });
  return routes_to_all(roots, Duty::kRoot, network);
}

}  // namespace

Duties::Duties(const Assignment& assignment, std::unique_ptr<SlotAccount> account,
               CollectiveQueue& collectives, TransferTable& transfers, Network& network)
    : assignment_(assignment),
      counters_(network.counters()),
      roots_(roots_of(assignment.roster)),
      has_left_(assignment.plan.ranks),
      leaf_(assignment.plan, assignment.rank, routes_to_roots(assignment, network), collectives,
            network),
      messenger_(assignment.plan, assignment.rank,
                 routes_to_all(assignment.roster, Duty::kMessages, network), transfers, network) {
  if (!account) return;
  const auto lane = std::ranges::find(roots_, assignment.rank) - roots_.begin();
  root_.emplace(assignment.plan, static_cast<uint16_t>(lane),
                routes_to_all(assignment.roster, Duty::kLeaf, network), std::move(account),
                network);
}

void Duties::receive(Duty duty, Message& message, Time now) {
  if (duty == Duty::kLeaf) return leaf_.receive(message, now);
  const Rank sender = message.envelope.header.sender;
  if (sender >= assignment_.roster.size() ||
      assignment_.roster[sender].address.ip != message.reply_route.remote.ip) {
    return counters_.drop(Drop::kStale);
  }
  if (duty == Duty::kMessages) return messenger_.receive(message, now);
  if (!root_) return counters_.drop(Drop::kStale);
  root_->aggregator().receive(sender, message, now);
}

// Results go first, since they free slots.
Time Duties::transmit(Time now) {
  const Time for_root = root_ ? root_->aggregator().transmit(now) : kNever;
  const Time for_leaf = leaf_.transmit(now);
  return std::min({for_root, for_leaf, messenger_.transmit(now)});
}

void Duties::retire(const Ranks& departed) {
  if (std::exchange(departures_, departed.size()) == departed.size()) return;
  for (const Rank rank : departed) {
    if (rank >= has_left_.size() || has_left_[rank]) continue;
    has_left_[rank] = true;
    messenger_.retire(rank);
    if (root_) root_->aggregator().retire(rank);
  }
}

void Duties::stop() {
  leaf_.stop();
  messenger_.stop();
}

bool Duties::is_settled(CollectiveNumber collective) const {
  return messenger_.is_settled() && !(root_ && root_->lane().owes_results_before(collective));
}

std::optional<Rank> Duties::peer_cut_off() const {
  for (size_t lane = 0; lane < roots_.size(); ++lane) {
    if (!has_left_[roots_[lane]] && leaf_.is_cut_off(lane)) return roots_[lane];
  }
  const auto child = root_ ? root_->lane().child_cut_off() : std::nullopt;
  return child ? child : messenger_.peer_cut_off();
}

}  // namespace weir
