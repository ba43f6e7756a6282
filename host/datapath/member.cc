#include "host/datapath/member.h"

#include <fmt/core.h>

namespace weir {
namespace {

// The agent is not woken for work within its host. So while a failure waits for that, it polls.
constexpr Duration kWatchInterval = std::chrono::milliseconds(10);

}  // namespace

Member::Member(control::Join join, TenantId tenant, Token token, uint32_t weight, uint32_t user,
               Time join_deadline, HostState& host)
    : host_(host),
      weight_(weight),
      user_(user),
      membership_(std::move(join), tenant, token, host.uplink, host.network),
      next_timeout_(join_deadline) {}

Member::~Member() {
  if (is_leader()) watch_->group()->leader = nullptr;
}

void Member::transition(State next) {
  if (next <= state_) return;
  state_ = next;
  if (next == State::kActive) {
    datapath_ = std::make_unique<RankDatapath>(*membership_.assignment(), collectives_, transfers_,
                                               host_.network, host_.cores);
  } else if (next == State::kDraining) {
    idle_until_ = {};
    if (datapath_) datapath_->stop();
    Member* const leader = has_uplink() ? watch_->group()->leader : nullptr;
    if (leader != nullptr && leader->is_active()) leader->datapath().await_stability();
  } else if (next == State::kOver) {
    datapath_.reset();
  }
}

RankDatapath& Member::datapath() {
  check(is_active(), "a member is active");
  idle_until_ = {};
  return *datapath_;
}

void Member::post(Collective collective, Time now) {
  const Time deadline = saturating_add(now, collective.timeout);
  datapath();
  collective.signature = collective.signature.as_sent();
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
  datapath().messenger().post(id, transfer, now);
}

uint64_t Member::stream(TransferId id, uint64_t allowed_bytes) {
  OpenTransfer* const transfer = transfers_.find(id);
  if (transfer == nullptr) return 0;
  if (is_active()) datapath_->messenger().allow(*transfer, allowed_bytes);
  return transfer->moved_bytes.get();
}

bool Member::is_in_job_of(const Member& other) const {
  const auto name_of = [](const control::Join& join) {
    return std::tie(join.origin, join.job, join.tenant);
  };
  return name_of(membership_.request()) == name_of(other.membership_.request());
}

void Member::enter(std::shared_ptr<HostGroup> group) {
  const Rank rank = membership_.request().rank;
  if (group->setup().has_uplink && rank == group->setup().ranks.front()) group->leader = this;
  watch_.emplace(std::move(group), rank);
}

Member::HostNews Member::serve_host(Time now) {
  if (!watch_) return {};
  count_host_work();
  // The rank's progress in the segment may have begun a transfer, or brought on a failure.
  if (membership_.failure() || !transfers_.is_empty()) idle_until_ = {};
  if (!is_leader()) return {};
  HostGroup& group = *watch_->group();
  const bool has_open = collectives_.first() < collectives_.end();
  HostNews news{.wakes_ranks = group.publish(
                    completed(), has_open ? &collectives_[collectives_.first()] : nullptr,
                    delivered_bytes())};
  const uint64_t summed = group.summed();
  news.has_worked = std::exchange(collectives_.staged, summed) != summed;
  while (is_active() && !collectives_.full()) {
    const std::optional<Collective> collective = group.take_agreed();
    if (!collective) break;
    post(*collective, now);
    news.has_worked = true;
  }
  return news;
}

void Member::count_host_work() {
  watch_->count(host_.traffic.on_tree(plan().fallback), host_.traffic.direct,
                host_.network.counters());
}

void Member::raise(const Alarm& alarm, Time now) {
  idle_until_ = {};
  const uint64_t collective = alarm.failure.first_collective;
  if (alarm.kind == Alarm::kMessage) {
    host_message_failure_ = alarm.failure;
  } else if (has_stage() && alarm.kind == Alarm::kDispute) {
    watch_->note_dispute(collective, now);
  } else if (has_stage()) {
    time_out(CollectiveNumber(static_cast<int64_t>(collective)), now);
  }
}

// After a timeout, the error is the one that the controller answers with: it knows who is missing.
const Failure* Member::failure() const {
  if (own_failure_) return &*own_failure_;
  const auto& failure = membership_.failure();
  if (!has_stopped() || !failure) return nullptr;
  const bool has_left = state_ == State::kOver || membership_.has_left();
  return leave_.departure != Departure::kTimedOut || has_left ? &*failure : nullptr;
}

void Member::close(Departure departure) {
  if (watch_) count_host_work();
  stop(departure);
  is_closed_ = true;
  membership_.stop_standing_by();
}

void Member::receive(const Control& message) {
  idle_until_ = {};
  if (membership_.receive(message)) accept_offer();
  follow_plan();

  // A rank leaves in good order only once all ranks hold the results that it holds, if the plan
  // that it ran may change. So collectives before its last one can be retired, and will never be
  // replayed.
  const auto& failure = membership_.failure();
  if (datapath_ && datapath_->plan().may_change && failure && failure->cause == Cause::kPeerLeft &&
      completed() < failure->first_collective && membership_.assignment()->is_leaf()) {
    datapath_->settle_before(CollectiveNumber(
        static_cast<int64_t>(std::min<uint64_t>(failure->first_collective, INT64_MAX))));
    retire_finished();
  }
  // No lane will move again, so a root gives its slots back.
  if (datapath_ && membership_.is_halted() && collectives_.first() == collectives_.end())
    datapath_->freeze();
}

// Inlined into the caller, all that it can reach would take a minute to compile.
[[gnu::noinline]] void Member::receive(QpRole role, RxPacket& packet, Time now) {
  if (packet.envelope.header.tenant != membership_.tenant())
    return host_.network.counters().drop(Drop::kStale);
  if (!datapath_) {
    // A sealed frame cannot be authenticated before its connection exists, so it proves nothing.
    if (!packet.sealed) membership_.note_data(packet.envelope.header.epoch);
    follow_plan();
    if (!datapath_) return host_.network.counters().drop(Drop::kStale);
  }
  idle_until_ = {};
  datapath_->receive(role, packet, now);
  retire_finished();
}

void Member::retire_finished() {
  if (!datapath_) return;
  const uint64_t bytes = collectives_.retire_finished();
  if (!has_stage()) host_.traffic.on_tree(plan().fallback) += bytes;
  host_.traffic.direct += transfers_.take_finished_bytes();
}

void Member::accept_offer() {
  const Assignment* const old = membership_.assignment();
  if (old != nullptr) host_.stages.forget({old->tenant, old->plan.epoch});
  const Position first_lacking = datapath_ ? datapath_->freeze() : Position{};
  // Other cores may have finished some, and the new plan may start after those.
  retire_finished();
  membership_.accept(first_lacking);
}

void Member::follow_plan() {
  if (has_started()) transition(State::kActive);
  if (!datapath_) return;
  const Assignment& assignment = *membership_.assignment();
  if (membership_.is_running() && begun_ != assignment.plan.epoch) begin_epoch(assignment);
}

void Member::begin_epoch(const Assignment& assignment) {
  const Epoch earlier = std::exchange(begun_, assignment.plan.epoch);
  if (!collectives_.remembers(assignment.plan.start.collective)) {
    return leave_at_once(
        {Cause::kMismatch, 0, "the job's new plan starts too far back to be replayed"});
  }
  if (earlier != Epoch{} && !datapath_->can_replay_from(assignment.plan.start)) {
    return leave_at_once(
        {Cause::kUnreachable, 0,
         fmt::format("{} lost a collective in flight: it was restarted", host_.uplink.controller)});
  }
  std::unique_ptr<SlotAccount> account;
  lacks_room_ = false;
  if (assignment.is_root()) {
    account = host_.pool.open_account(membership_.request().tenant, weight_);
    // This is retried at each message from the controller, until the job gets another plan.
    if (!account && assignment.plan.may_change) {
      lacks_room_ = true;
      begun_ = earlier;
      return;
    }
    if (!account) {
      return leave_at_once(
          {Cause::kRefused, 0,
           fmt::format("the pool of host {} has filled up; raise its `pool`, or wait for "
                       "another job to end",
                       host_.uplink.host)});
    }
  }
  datapath_->begin_epoch(assignment, std::move(account));
}

// A rank may have hundreds of groups, so an idle one is skipped until its next deadline.
Time Member::transmit(Time now) {
  if (now < idle_until_) return idle_until_;
  const Time deadline = work(now);
  const bool is_idle = is_active() && collectives_.unanswered() == collectives_.end() &&
                       transfers_.is_empty() && datapath_->is_idle();
  idle_until_ = is_idle ? deadline : Time{};
  return deadline;
}

// Takes in the cores' progress. Returns whether there is news for the rank.
bool Member::collect() {
  if (!datapath_) return false;
  const CollectiveNumber before = collectives_.unanswered();
  const bool has_news_of_messages = datapath_->messenger().collect();
  if (host_.cores.size() == 1) return has_news_of_messages;
  datapath_->collect();
  retire_finished();
  return has_news_of_messages || collectives_.unanswered() != before;
}

Time Member::work(Time now) {
  const bool has_news_for_rank = collect();
  if (datapath_) datapath_->retire(membership_.departed());
  if (!has_stopped()) check_for_failure(now);
  Time deadline = has_stopped() ? kNever : next_timeout_;
  if (watch_ && is_active() && membership_.failure() &&
      (membership_.failure()->ends_job() || has_open_collective()))
    deadline = std::min(deadline, now + kWatchInterval);
  if (datapath_) {
    deadline = std::min(deadline, datapath_->transmit(now));
    check_peers(now);
  }
  leave_if_drained();
  const bool is_due = membership_.is_heartbeat_due(now);
  if (is_due) membership_.set_activity(take_activity());
  deadline = std::min(deadline,
                      membership_.transmit(now, is_due ? report() : std::nullopt, has_stopped()));
  if (!membership_.has_left()) return has_news_for_rank ? now : deadline;
  stop(Departure::kFinished);
  transition(State::kOver);
  return membership_.is_over() ? kNever : deadline;
}

std::optional<control::Report> Member::report() {
  if (state_ == State::kOver) return {};
  if (has_stage() && membership_.request().rank == watch_->group()->setup().ranks.back())
    return watch_->group()->report();
  return root() != nullptr ? root()->report() : std::nullopt;
}

control::Activity Member::take_activity() {
  const control::Join& join = membership_.request();
  const bool is_busy =
      std::exchange(has_posted_, false) || collectives_.first() < collectives_.end();
  // The job's own slots may be what fills the pool, so its earlier answer stands while it has any.
  const bool may_hold_slots = has_started() && !plan().is_parked();
  return {.is_idle = !is_busy || has_stopped(),
          .needs_order = needs_order_,
          .lacks_room = lacks_room_,
          .has_slots = may_hold_slots ? join.has_slots : host_.pool.has_room(join.tenant),
          .is_crowded = host_.pool.is_crowded()};
}

void Member::check_for_failure(Time now) {
  if (datapath_) check_messages(now);
  if (has_stopped()) return;
  const auto& failure = membership_.failure();
  if (failure && has_reached(*failure)) return stop(Departure::kFinished);
  if (auto found = dispute(now, true)) return stop(std::move(*found));
  if (now >= next_timeout_) check_timeouts(now);
}

// A mismatch that applies to this rank now. Unless it `may_wait`, it need not have heard all ranks.
std::optional<Failure> Member::dispute(Time now, bool may_wait) {
  std::optional<Failure> found =
      watch_ ? watch_->ripe_dispute(may_wait ? now : kNever) : std::nullopt;
  if (!found && root() != nullptr && (!may_wait || root()->has_ripe_dispute(now)))
    found = root()->dispute();
  return found && has_reached(*found) ? found : std::nullopt;
}

void Member::time_out(CollectiveNumber late, Time now) {
  auto found = dispute(now, false);
  found ? stop(std::move(*found)) : stop(Departure::kTimedOut, late);
}

void Member::check_messages(Time now) {
  datapath_->messenger().begin_deferred(finished(), now);
  auto error = datapath_->messenger().failure(now);
  if (!error) error = host_message_failure_;
  if (!error) return;
  const auto& failure = membership_.failure();
  if (error->cause == Cause::kPeerLeft && failure) {
    // What the peer had finished can still finish here.
    if (finished() < failure->first_collective) return;
    // The job's failure says better why the peer has gone.
    if (failure->ends_job()) return stop(Departure::kFinished);
  }
  error->first_collective = finished();
  stop(std::move(*error));
}

bool Member::has_open_collective() const {
  return has_stage() ? watch_->has_open_collective() : collectives_.first() < collectives_.end();
}

// Whether the failure now applies to this rank. The collectives before the first failed one run to
// their end first, with all their transfers.
bool Member::has_reached(const Failure& failure) const {
  if (!has_started()) return true;
  const bool awaits_network = has_stage()
                                  ? watch_->group()->awaits_network(membership_.request().rank)
                                  : has_open_collective();
  if (membership_.is_halted() && awaits_network) return true;
  if (finished() < failure.first_collective) return false;
  if (!failure.ends_job() && !has_open_collective()) return false;
  if (watch_ && watch_->has_open_block_of(failure.first_collective)) return false;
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
    if (now >= deadline) return time_out(number, now);
  }
}

// A peer that is cut off may lack any result, so the failure reaches back to the first collective.
void Member::check_peers(Time now) {
  if (now < next_peer_check_ || state_ >= State::kLeaving) return;
  next_peer_check_ = now + kHeartbeatInterval;
  if (datapath_->has_lost_result()) {
    return leave_at_once(
        {Cause::kUnreachable, 0,
         fmt::format("rank {} (on {}) was cut off while its job went on, and has missed a result",
                     membership_.request().rank, host_.uplink.host)});
  }
  const auto peer = datapath_->peer_cut_off(cut_off_time(host_.uplink.liveness));
  if (!peer) return;
  const std::string text = fmt::format(
      "the agent of rank {} ({}) does not answer that of rank {} (on {}); check the path between "
      "them",
      *peer, to_string(membership_.assignment()->roster[*peer].address.ip),
      membership_.request().rank, host_.uplink.host);
  leave_at_once({Cause::kUnreachable, 0, text, {*peer}});
}

void Member::stop(Departure departure, CollectiveNumber late) {
  if (has_stopped()) return;
  leave_ = {departure, finished(), static_cast<uint64_t>(late.index())};
  transition(State::kDraining);
}

void Member::stop(Failure failure) {
  if (has_stopped()) return;
  leave_ = {Departure::kFailed, failure.first_collective, 0, failure.cause, failure.text,
            failure.blamed};
  own_failure_ = std::move(failure);
  transition(State::kDraining);
}

void Member::leave(control::Leave leave) {
  leave.stands_by = has_started() && !is_closed_;
  membership_.leave(leave);
  transition(State::kLeaving);
}

// For a member that can no longer serve the other ranks.
void Member::leave_at_once(const Failure& failure) {
  stop(failure);
  leave({Departure::kFailed, 0, 0, failure.cause, failure.text, failure.blamed});
}

// If the leader has gone, the job has failed, and this rank will hear so.
bool Member::is_stable_before(CollectiveNumber end) {
  if (!has_stage()) return datapath_->is_stable_before(end);
  const Member* const leader = watch_->group()->leader;
  return !has_uplink() || end == CollectiveNumber() ||
         (leader != nullptr && leader->datapath_ && leader->datapath_->is_stable_before(end));
}

void Member::leave_if_drained() {
  if (state_ != State::kDraining) return;
  const auto& failure = membership_.failure();
  const uint64_t promised =
      std::min(leave_.collectives_done, failure ? failure->first_collective : UINT64_MAX);
  const CollectiveNumber end(static_cast<int64_t>(promised));
  // Once the job has failed, it gets no new plan.
  const bool may_be_replayed = datapath_ && plan().may_change && !failure && !is_stable_before(end);
  const bool owes =
      datapath_ && !datapath_->is_settled(membership_.is_halted() ? CollectiveNumber() : end);
  if (!may_be_replayed && !owes) leave(leave_);
}

}  // namespace weir
