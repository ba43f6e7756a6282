#include "host/datapath/messenger.h"

namespace weir {

Messenger::Messenger(const Plan& plan, Rank rank, QueuePair queue_pair, std::vector<Route> peers,
                     TransferTable& table, HostCores& cores)
    : plan_(plan),
      rank_(rank),
      peers_(std::move(peers)),
      table_(table),
      cores_(cores),
      has_left_(plan.ranks) {
  for (size_t index = 0; index < cores.size(); ++index) {
    const auto core = static_cast<CoreId>(index);
    LinkGroup& group = groups_.emplace_back(plan, rank, peers_, cores, core);
    if (core != kMainCore) cores.start(core, queue_pair, group);
  }
}

Messenger::~Messenger() {
  for (size_t core = 1; core < groups_.size(); ++core)
    cores_.stop(static_cast<CoreId>(core), groups_[core]);
}

void Messenger::on_core_of(Rank peer, const auto& errand) {
  const CoreId core = cores_.owner_of(lane_between(plan_, rank_, peer));
  cores_.give_work(core, [&] { errand(groups_[index_of(core)]); });
}

void Messenger::for_each_group(const auto& errand) const {
  for (size_t core = 0; core < groups_.size(); ++core)
    cores_.visit(static_cast<CoreId>(core), [&] { errand(core); });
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
  on_core_of(transfer.peer, [&](LinkGroup& group) { group.begin(transfer); });
}

void Messenger::allow(OpenTransfer& transfer, uint64_t bytes) {
  if (bytes > transfer.allowed_bytes)
    on_core_of(transfer.peer, [&](LinkGroup& group) { group.allow(transfer, bytes); });
}

void Messenger::retire(Rank peer) {
  has_left_[peer] = true;
  on_core_of(peer, [&](LinkGroup& group) { group.retire(peer); });
  collect();
  const OpenTransfer* const orphan = table_.find_if([&](const OpenTransfer& transfer) {
    return transfer.has_begun && transfer.peer == peer && !transfer.is_watch();
  });
  if (orphan == nullptr || failure_) return;
  failure_ = departure_before(rank_, *orphan);
}

void Messenger::stop() {
  deferred_.clear();
  next_timeout_ = kNever;
  for_each_group([&](size_t core) { groups_[core].stop(); });
  collect();
}

void Messenger::receive(RxPacket& packet, Time now) {
  groups_.front().receive(packet, now);
  collect();
}

Time Messenger::transmit(Time now) {
  return std::min(failure_ ? kNever : next_timeout_, groups_.front().transmit(now));
}

bool Messenger::collect() {
  bool had_news = false;
  for (size_t core = 0; core < groups_.size(); ++core) {
    if (!groups_[core].has_news()) continue;
    const auto mismatch =
        cores_.ask(static_cast<CoreId>(core), [&] { return groups_[core].take_news(table_); });
    if (mismatch && !failure_) failure_ = mismatch_of(rank_, mismatch->send, mismatch->receive);
    had_news = true;
  }
  return had_news;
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
  if (late != nullptr) failure_ = timeout_of(rank_, *late);
}

std::optional<Rank> Messenger::peer_cut_off(Duration limit) const {
  std::optional<Rank> peer;
  for_each_group([&](size_t core) { peer = peer ? peer : groups_[core].peer_cut_off(limit); });
  return peer;
}

bool Messenger::is_settled() const {
  bool are_all = true;
  for_each_group([&](size_t core) { are_all &= groups_[core].is_settled(); });
  return are_all;
}

}  // namespace weir
