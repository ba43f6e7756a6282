#include "host/datapath/member.h"

#include <fmt/core.h>

#include <set>

namespace weir {
namespace {

// Otherwise adding by host is adding in rank order.
bool has_hosts_to_add(const Roster& roster) {
  std::set<Ipv4> hosts;
  for (const RankAddress& seat : roster) hosts.insert(seat.address.ip);
  return hosts.size() > 1 && hosts.size() < roster.size();
}

}  // namespace

Member::Member(control::Join join, TenantId tenant, Token token, uint32_t weight,
               Time join_deadline, HostState& host)
    : host_(host),
      weight_(weight),
      membership_(std::move(join), tenant, token, host.uplink, host.network),
      next_timeout_(join_deadline) {}

Duties& Member::duties() {
  check(is_active(), "a member is active");
  idle_until_ = {};
  return *duties_;
}

void Member::post(Collective collective, Time now) {
  const Time deadline = saturating_add(now, collective.timeout);
  duties();
  collective.signature = collective.signature.as_sent(adds_by_host_);
  const bool is_first_ordered =
      collective.signature.depends_on_order() && !std::exchange(needs_order_, true);
  if (!plan().can_carry(collective.signature) &&
      (is_first_ordered || collectives_.first() == collectives_.end()))
    membership_.hasten_heartbeat();
  has_posted_ = true;
  const ChunkLayout chunk_layout = plan().chunk_layout(collective.signature);
  collectives_.push({collective, chunk_layout, deadline, chunk_layout.chunks()});
  next_timeout_ = std::min(next_timeout_, deadline);
}

void Member::post(TransferId id, const Transfer& transfer, Time now) {
  duties().messenger().post(id, transfer, now);
}

uint64_t Member::stream(TransferId id, uint64_t allowed_bytes) {
  OpenTransfer* const transfer = transfers_.find(id);
  if (transfer == nullptr) return 0;
  if (is_active()) duties_->messenger().allow(*transfer, allowed_bytes);
  return transfer->moved_bytes();
}

// After a timeout, the error is the one that the controller answers with: it knows who is missing.
const Failure* Member::failure() const {
  if (own_failure_) return &*own_failure_;
  const auto& failure = membership_.failure();
  if (!leave_ || !failure) return nullptr;
  return leave_->departure != Departure::kTimedOut || membership_.is_over() ? &*failure : nullptr;
}

void Member::close(Departure departure) {
  stop(departure);
  is_closed_ = true;
}

void Member::receive(const Control& message) {
  idle_until_ = {};
  membership_.receive(message);
  if (membership_.has_new_offer()) accept_offer();
  take_up_duties();

  // The first to leave in good order has waited until every rank had all that it did.
  const auto& failure = membership_.failure();
  if (duties_ && plan().may_change && failure && failure->cause == Cause::kPeerLeft &&
      completed() < failure->first_collective) {
    duties_->settle_before(CollectiveNumber(
        static_cast<int64_t>(std::min<uint64_t>(failure->first_collective, INT64_MAX))));
    retire_finished();
  }
  // No lane will move again, so a root gives its slots back.
  if (duties_ && membership_.is_halted() && collectives_.first() == collectives_.end())
    duties_->freeze();
}

// Inlined into the caller, all that it can reach would take a minute to compile.
[[gnu::noinline]] void Member::receive(Duty duty, RxPacket& packet, Time now) {
  if (packet.envelope.header.tenant != membership_.tenant())
    return host_.network.counters().drop(Drop::kStale);
  if (!duties_) {
    // Nothing can vouch for a sealed frame yet.
    if (!packet.sealed) membership_.note_data(packet.envelope.header.epoch);
    take_up_duties();
    if (!duties_) return host_.network.counters().drop(Drop::kStale);
  }
  idle_until_ = {};
  duties_->receive(duty, packet, now);
  retire_finished();
}

void Member::retire_finished() {
  if (!duties_) return;
  host_.traffic.on_tree(plan().fallback) += collectives_.retire_finished();
  host_.traffic.direct += transfers_.take_finished_bytes();
}

void Member::accept_offer() {
  const Assignment* const old = membership_.assignment();
  if (old != nullptr && old->plan.is_staged) host_.stages.forget({old->tenant, old->plan.epoch});
  const Position first_lacking = duties_ ? duties_->freeze() : Position{};
  // Other cores may have finished some, and the new plan may start after those.
  retire_finished();
  membership_.accept(first_lacking);
  const Stages asked = membership_.request().stages;
  adds_by_host_ = (asked == Stages::kAuto ? host_.uplink.default_stages : asked) != Stages::kFlat &&
                  has_hosts_to_add(membership_.assignment()->roster);
}

void Member::take_up_duties() {
  if (!has_started() || (leave_ && !duties_)) return;
  const Assignment& assignment = *membership_.assignment();
  if (!duties_)
    duties_ = std::make_unique<Duties>(assignment, collectives_, transfers_, host_.network,
                                       LeafCores{host_.cores, host_.side_leaves});
  if (membership_.is_running() && begun_ != assignment.plan.epoch) begin_epoch(assignment);
}

void Member::begin_epoch(const Assignment& assignment) {
  const Epoch earlier = std::exchange(begun_, assignment.plan.epoch);
  if (!collectives_.remembers(assignment.plan.start.collective)) {
    return give_up({Cause::kMismatch, 0, "the job's new plan starts too far back to be replayed"});
  }
  std::unique_ptr<SlotAccount> account;
  lacks_room_ = false;
  if (assignment.is_root()) {
    account = host_.pool.open_account(membership_.request().tenant, weight_);
    // Each answer from the controller tries again, until that has found the job another plan.
    if (!account && assignment.plan.may_change) {
      lacks_room_ = true;
      begun_ = earlier;
      return;
    }
    if (!account) {
      return give_up(
          {Cause::kRefused, 0,
           fmt::format("the pool of host {} has filled up; raise its `pool`, or wait for "
                       "another job to end",
                       host_.uplink.host)});
    }
  }
  duties_->begin_epoch(assignment, std::move(account));
}

// A rank may have hundreds of groups, so one with nothing to do costs next to nothing.
Time Member::transmit(Time now) {
  if (now < idle_until_) return idle_until_;
  const Time deadline = work(now);
  const bool is_idle = is_active() && collectives_.unanswered() == collectives_.end() &&
                       transfers_.is_empty() && duties_->is_idle();
  idle_until_ = is_idle ? deadline : Time{};
  return deadline;
}

// Returns whether a collective has finished.
bool Member::collect() {
  if (!duties_ || host_.cores.size() == 1) return false;
  const CollectiveNumber before = collectives_.unanswered();
  duties_->collect();
  retire_finished();
  return collectives_.unanswered() != before;
}

Time Member::work(Time now) {
  const bool has_news_for_rank = collect();
  if (duties_) duties_->retire(membership_.departed());
  if (!leave_) look_for_trouble(now);
  Time deadline = leave_ ? kNever : next_timeout_;
  if (duties_) {
    deadline = std::min(deadline, duties_->transmit(now));
    check_peers(now);
  }
  leave_if_settled();
  if (membership_.is_heartbeat_due(now)) membership_.set_activity(take_activity());
  deadline = std::min(deadline, membership_.transmit(now, root()));
  if (!membership_.is_over()) return has_news_for_rank ? now : deadline;
  stop(Departure::kFinished);
  duties_.reset();
  return kNever;
}

control::Activity Member::take_activity() {
  const control::Join& join = membership_.request();
  const bool is_busy =
      std::exchange(has_posted_, false) || collectives_.first() < collectives_.end();
  // While the job holds slots, the pool may be full for that very reason.
  const bool may_hold_slots = has_started() && !plan().is_parked();
  return {.is_idle = !is_busy || leave_,
          .needs_order = needs_order_,
          .lacks_room = lacks_room_,
          .has_slots = may_hold_slots ? join.has_slots : host_.pool.has_room(join.tenant),
          .is_crowded = host_.pool.is_crowded()};
}

void Member::look_for_trouble(Time now) {
  if (duties_) check_messages(now);
  if (leave_) return;
  const auto& failure = membership_.failure();
  if (failure && has_reached(*failure)) return stop(Departure::kFinished);
  if (Root* const judge = root(); judge != nullptr && judge->has_ripe_dispute(now)) {
    if (const auto dispute = judge->dispute(); dispute && has_reached(*dispute))
      return fail(*dispute);
  }
  if (now >= next_timeout_) check_timeouts(now);
}

void Member::check_messages(Time now) {
  duties_->messenger().open_gates(completed(), now);
  auto trouble = duties_->messenger().trouble(now);
  if (!trouble) return;
  const auto& failure = membership_.failure();
  if (trouble->cause == Cause::kPeerLeft && failure) {
    // What the peer had finished can still finish here.
    if (completed() < failure->first_collective) return;
    // The job's failure says better why the peer has gone.
    if (failure->ends_job()) return stop(Departure::kFinished);
  }
  trouble->first_collective = completed();
  fail(std::move(*trouble));
}

// The collectives before the first failed one run to their end, with all their transfers.
bool Member::has_reached(const Failure& failure) const {
  if (!has_started()) return true;
  const bool is_stuck = membership_.is_halted() && collectives_.first() < collectives_.end();
  if (is_stuck) return true;
  if (completed() < failure.first_collective) return false;
  if (!failure.ends_job() && collectives_.first() == collectives_.end()) return false;
  return transfers_.find_if([&](const OpenTransfer& transfer) {
    return transfer.after_collectives > 0 && transfer.after_collectives <= failure.first_collective;
  }) == nullptr;
}

void Member::check_timeouts(Time now) {
  if (!has_started()) return stop(Departure::kTimedOut);
  next_timeout_ = kNever;
  for (CollectiveNumber number = collectives_.first(); number < collectives_.end(); ++number) {
    const Time deadline = collectives_[number].deadline;
    next_timeout_ = std::min(next_timeout_, deadline);
    if (now < deadline) continue;
    const auto dispute = root() != nullptr ? root()->dispute() : std::nullopt;
    return dispute && has_reached(*dispute) ? fail(*dispute) : stop(Departure::kTimedOut, number);
  }
}

// The peer may be waiting for any result, so no collective is safe.
void Member::check_peers(Time now) {
  if (now < next_peer_check_ || membership_.is_leaving()) return;
  next_peer_check_ = now + kHeartbeatInterval;
  if (duties_->has_lost_result()) {
    return give_up(
        {Cause::kUnreachable, 0,
         fmt::format("rank {} (on {}) was cut off while its job went on, and has missed a result",
                     membership_.request().rank, host_.uplink.host)});
  }
  const auto peer = duties_->peer_cut_off();
  if (!peer) return;
  const std::string text = fmt::format(
      "the agent of rank {} ({}) does not answer that of rank {} (on {}); check the path between "
      "them",
      *peer, to_string(membership_.assignment()->roster[*peer].address.ip),
      membership_.request().rank, host_.uplink.host);
  give_up({Cause::kUnreachable, 0, text});
}

// Leaves without waiting for the others, since it can serve them no more.
void Member::give_up(const Failure& failure) {
  fail(failure);
  membership_.leave({Departure::kFailed, 0, 0, failure.cause, failure.text});
}

void Member::fail(Failure failure) {
  if (leave_) return;
  stop(Departure::kFailed);
  leave_ = {Departure::kFailed, failure.first_collective, 0, failure.cause, failure.text};
  own_failure_ = std::move(failure);
}

void Member::stop(Departure departure, CollectiveNumber late) {
  if (leave_) return;
  leave_ = {departure, completed(), static_cast<uint64_t>(late.index())};
  idle_until_ = {};
  membership_.prepare_to_leave();
  if (duties_) duties_->stop();
}

void Member::leave_if_settled() {
  if (!leave_ || membership_.is_leaving()) return;
  const auto& failure = membership_.failure();
  const uint64_t promised =
      std::min(leave_->collectives_done, failure ? failure->first_collective : UINT64_MAX);
  const CollectiveNumber end(static_cast<int64_t>(promised));
  // Once the job has failed, it gets no new plan.
  const bool may_be_replayed =
      duties_ && plan().may_change && !failure && !duties_->is_stable_before(end);
  const bool owes =
      duties_ && !duties_->is_settled(membership_.is_halted() ? CollectiveNumber() : end);
  if (!may_be_replayed && !owes) membership_.leave(*leave_);
}

}  // namespace weir
