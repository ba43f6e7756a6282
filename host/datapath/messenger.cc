#include "host/datapath/messenger.h"

#include <fmt/core.h>

#include "common/base/turns.h"
#include "common/wire/rx_run.h"

namespace weir {
namespace {

std::string describe_content(const Signature& signature) {
  return fmt::format("count={}, {}", signature.count, name_of(signature.type));
}

}  // namespace

Messenger::Messenger(const Plan& plan, Rank rank, std::vector<Route> peers, TransferTable& table,
                     Ports& ports)
    : plan_(plan),
      rank_(rank),
      peers_(std::move(peers)),
      table_(table),
      ports_(ports),
      links_(plan.ranks),
      has_left_(plan.ranks) {}

PeerLink& Messenger::link_to(Rank peer) {
  if (!links_[peer]) {
    links_[peer] = std::make_unique<PeerLink>(plan_, rank_, peers_[peer], table_, streams_, ports_);
    linked_.push_back(peer);
  }
  return *links_[peer];
}

void Messenger::post(TransferId id, const Transfer& transfer, Time now) {
  OpenTransfer& open = table_.add(id, transfer, plan_.payload_bytes);
  transfer.after_collectives == 0 ? begin(open, now) : deferred_.push_back(&open);
}

void Messenger::begin_deferred(uint64_t collectives_finished, Time now) {
  for (; !deferred_.empty() && deferred_.front()->after_collectives <= collectives_finished;
       deferred_.pop_front()) {
    begin(*deferred_.front(), now);
  }
}

void Messenger::begin(OpenTransfer& transfer, Time now) {
  transfer.has_begun = true;
  transfer.deadline = saturating_add(now, transfer.timeout);
  next_timeout_ = std::min(next_timeout_, transfer.deadline);
  if (has_left_[transfer.peer]) return retire(transfer.peer);
  PeerLink& link = link_to(transfer.peer);
  transfer.is_send() ? link.outbox().begin(transfer) : link.inbox().begin(transfer);
  note_mismatch(link);
}

void Messenger::allow(OpenTransfer& transfer, uint64_t bytes) {
  if (bytes <= transfer.allowed_bytes) return;
  transfer.allowed_bytes = bytes;
  if (!transfer.is_send() && links_[transfer.peer])
    links_[transfer.peer]->inbox().update_credit(transfer);
}

void Messenger::unlink(Rank peer) {
  links_[peer].reset();
  std::erase(linked_, peer);
}

void Messenger::retire(Rank peer) {
  has_left_[peer] = true;
  unlink(peer);
  const OpenTransfer* const orphan = table_.find_if(
      [&](const OpenTransfer& transfer) { return transfer.has_begun && transfer.peer == peer; });
  if (orphan == nullptr || failure_) return;
  failure_ = {Cause::kPeerLeft, 0,
              fmt::format("rank {} left the job before {}", peer, describe(*orphan))};
}

void Messenger::stop() {
  deferred_.clear();
  next_timeout_ = kNever;
  for (const Rank peer : linked_) {
    links_[peer]->inbox().stop();
    links_[peer]->outbox().stop();
  }
}

void Messenger::receive(RxPacket& packet, Time now) {
  const Rank peer = packet.envelope.header.sender;
  if (has_left_[peer]) return ports_.counters().drop(Drop::kStale);
  const bool is_new = !links_[peer];
  PeerLink& link = link_to(peer);
  // A forged frame leaves no link behind.
  if (!link.receive(packet, now) && is_new) return unlink(peer);
  while (next_in_run(packet)) link.receive(packet, now);
  note_mismatch(link);
}

// Round robin, so that no peer is always first to the port.
Time Messenger::transmit(Time now) {
  Time deadline = failure_ ? kNever : next_timeout_;
  take_turns(linked_, ports_.counters().chunks_sent, [&](Rank peer) {
    deadline = std::min(deadline, links_[peer]->transmit(now));
    return true;
  });
  return deadline;
}

void Messenger::note_mismatch(PeerLink& link) {
  const auto& mismatch = link.outbox().mismatch();
  if (!mismatch || failure_) return;
  failure_ = {
      Cause::kMismatch, 0,
      fmt::format("ranks disagree on {}: rank {} sends ({}), but rank {} expects ({})",
                  describe(mismatch->send), rank_, describe_content(mismatch->send.signature),
                  mismatch->send.peer, describe_content(mismatch->receive))};
}

std::optional<Failure> Messenger::failure(Time now) {
  if (!failure_ && now >= next_timeout_) check_deadlines(now);
  return failure_;
}

void Messenger::check_deadlines(Time now) {
  next_timeout_ = kNever;
  const OpenTransfer* const late = table_.find_if([&](const OpenTransfer& transfer) {
    next_timeout_ = std::min(next_timeout_, transfer.deadline);
    return now >= transfer.deadline;
  });
  if (late == nullptr) return;
  failure_ = {Cause::kTimeout, 0,
              fmt::format("rank {} timed out waiting for rank {} in {}", rank_, late->peer,
                          describe(*late))};
}

std::string Messenger::describe(const Transfer& transfer) const {
  const Rank from = transfer.is_send() ? rank_ : transfer.peer;
  const Rank to = transfer.is_send() ? transfer.peer : rank_;
  if (transfer.after_collectives == 0) {
    return fmt::format("the message from rank {} to rank {} with tag {}", from, to, transfer.tag);
  }
  return fmt::format("the block from rank {} to rank {} in collective {} ({})", from, to,
                     transfer.after_collectives - 1, name_of(transfer.signature.kind));
}

std::optional<Rank> Messenger::peer_cut_off() const {
  const auto peer =
      std::ranges::find_if(linked_, [&](Rank one) { return links_[one]->is_cut_off(); });
  return peer == linked_.end() ? std::nullopt : std::optional(*peer);
}

bool Messenger::is_settled() const {
  return std::ranges::all_of(linked_, [&](Rank peer) { return links_[peer]->is_settled(); });
}

}  // namespace weir
