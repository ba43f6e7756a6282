#include "host/datapath/link_group.h"

#include "common/base/turns.h"
#include "common/wire/rx_run.h"

namespace weir {

LinkGroup::LinkGroup(const Plan& plan, Rank rank, std::span<const Route> peers, Cores& cores,
                     CoreId core)
    : plan_(plan),
      rank_(rank),
      peers_(peers),
      cores_(cores),
      core_(core),
      ports_(cores.ports(core)),
      links_(plan.ranks),
      has_left_(plan.ranks) {
  if (plan.features.has(Features::kMessageLanes))
    streams_.window /= static_cast<int64_t>(cores.size());
  // What fills the link for one stream does so for several. More would only queue at the switch.
  streams_.window = std::min<int64_t>(
      streams_.window, static_cast<int64_t>(kTransferRingBytes / plan.payload_bytes));
}

PeerLink& LinkGroup::link_to(Rank peer) {
  if (!links_[peer]) {
    links_[peer] =
        std::make_unique<PeerLink>(plan_, lane_between(plan_, rank_, peer), rank_,
                                   cores_.route_on(core_, peers_[peer]), news_, streams_, ports_);
    linked_.push_back(peer);
  }
  return *links_[peer];
}

void LinkGroup::unlink(Rank peer) {
  links_[peer].reset();
  std::erase(linked_, peer);
}

void LinkGroup::begin(OpenTransfer& transfer) {
  PeerLink& link = link_to(transfer.peer);
  transfer.is_send() ? link.outbox().begin(transfer) : link.inbox().begin(transfer);
  publish_news(link);
}

void LinkGroup::allow(OpenTransfer& transfer, uint64_t bytes) {
  transfer.allowed_bytes = bytes;
  if (!transfer.is_send() && links_[transfer.peer])
    links_[transfer.peer]->inbox().update_credit(transfer);
}

void LinkGroup::retire(Rank peer) {
  has_left_[peer] = true;
  unlink(peer);
}

void LinkGroup::stop() {
  has_stopped_ = true;
  for (const Rank peer : linked_) {
    links_[peer]->inbox().stop();
    links_[peer]->outbox().stop();
  }
}

bool LinkGroup::is_from_peer(const RxPacket& packet) const {
  const Header& header = packet.envelope.header;
  if (header.sender >= peers_.size() || has_left_[header.sender]) return false;
  const Route& route = peers_[header.sender];
  return header.epoch == plan_.epoch && header.tenant == route.tenant &&
         header.lane == lane_between(plan_, rank_, header.sender) &&
         packet.reply_route.remote.ip == route.remote.ip;
}

void LinkGroup::receive(RxPacket& packet, Time now) {
  if (!is_from_peer(packet)) return ports_.counters().drop(Drop::kStale);
  const Rank peer = packet.envelope.header.sender;
  const bool is_new = !links_[peer];
  PeerLink& link = link_to(peer);
  // A forged frame leaves no link behind.
  if (!link.receive(packet, now) && is_new) return unlink(peer);
  while (next_in_run(packet)) link.receive(packet, now);
  publish_news(link);
}

// A rank that has stopped may go once its last frames are acknowledged, so then any frame is news.
void LinkGroup::publish_news(PeerLink& link) {
  if (!mismatch_) mismatch_ = link.outbox().mismatch();
  const bool is_new = has_news_.set(mismatch_ || !news_.finished.empty());
  if ((std::exchange(news_.has_moved, false) || is_new || has_stopped_) && core_ != kMainCore)
    cores_.workers()->call(kMainCore);
}

std::optional<Outbox::Mismatch> LinkGroup::take_news(TransferTable& table) {
  for (const OpenTransfer* const transfer : news_.finished) table.finish(*transfer);
  news_.finished.clear();
  has_news_.set(false);
  return mismatch_;
}

// Round robin, so that no peer is always first to the port.
Time LinkGroup::transmit(Time now) {
  Time deadline = kNever;
  take_turns(linked_, ports_.counters().chunks_sent, [&](Rank peer) {
    deadline = std::min(deadline, links_[peer]->transmit(now));
    if (core_ != kMainCore && links_[peer]->is_blocked())
      deadline = std::min(deadline, now + kBlockedPollInterval);
    return true;
  });
  return deadline;
}

std::optional<Rank> LinkGroup::peer_cut_off(Duration limit) const {
  const auto peer =
      std::ranges::find_if(linked_, [&](Rank one) { return links_[one]->is_silent_for(limit); });
  return peer == linked_.end() ? std::nullopt : std::optional(*peer);
}

bool LinkGroup::is_settled() const {
  return std::ranges::all_of(linked_, [&](Rank peer) { return links_[peer]->is_settled(); });
}

}  // namespace weir
