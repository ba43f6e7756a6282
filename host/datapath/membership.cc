#include "host/datapath/membership.h"

#include <fmt/core.h>

namespace weir {
namespace {

// Joining and leaving hold up an application, so they are repeated sooner than heartbeats.
constexpr Duration kRetryInterval = std::chrono::milliseconds(40);
// A refusal of a key is not authenticated, so it counts only after this long without a real answer.
constexpr Duration kRefusalLimit = std::chrono::seconds(1);

// A host with hundreds of jobs sends all their heartbeats at once after a stall, and its TX queue
// drops the last. If they stayed in step, the same jobs would lose theirs every time, and die.
// So each heartbeat beyond a small burst puts off its job's next one. This returns by how much.
Duration stagger(Time& paced_until, Time now) {
  constexpr Duration kGap = std::chrono::microseconds(100);
  constexpr int kBurst = 64;
  paced_until = std::max(paced_until, now) + kGap;
  return std::max(Duration{}, paced_until - now - kBurst * kGap);
}

}  // namespace

Membership::Membership(control::Join join, TenantId tenant, Token token, Uplink& uplink,
                       Ports& ports)
    : join_(std::move(join)),
      tenant_(tenant),
      token_(token),
      uplink_(uplink),
      ports_(ports),
      controller_(uplink.route.remote.ip),
      foreign_frames_(ports.counters().dropped(Drop::kWrongVersion)) {}

void Membership::transition(Event event) {
  if (is_over()) return;
  switch (event) {
    case Event::kAskedToWait:
      if (state_ == State::kJoined) state_ = State::kJoining;
      if (state_ == State::kRejoiningSlowly) state_ = State::kRejoining;
      break;
    case Event::kConfirmed:
      state_ = State::kJoined;
      break;
    case Event::kSawData:
      if (state_ == State::kJoining) state_ = State::kJoined;
      if (state_ == State::kRejoining) state_ = State::kRejoiningSlowly;
      break;
    case Event::kLostController:
      if (is_rejoining()) break;
      next_message_ = {};
      state_ = State::kRejoining;
      break;
    case Event::kEnded:
      state_ = State::kOver;
      break;
  }
}

bool Membership::receive(const Control& message) {
  if (is_over()) return false;
  unanswered_ = {};
  foreign_frames_ = ports_.counters().dropped(Drop::kWrongVersion);
  if (controller_ != uplink_.route.remote.ip) rejoin();
  if (const auto* offer = std::get_if<control::Offer>(&message.body)) return consider(*offer);
  if (std::holds_alternative<control::Wait>(message.body) && can_rejoin())
    transition(Event::kAskedToWait);
  if (const auto* run = std::get_if<control::Run>(&message.body)) take(*run);
  if (const auto* end = std::get_if<control::End>(&message.body)) take(*end);
  if (const auto* gone = std::get_if<control::Gone>(&message.body)) take(*gone);
  if (const auto* survivors = std::get_if<control::Survivors>(&message.body)) take(*survivors);
  return false;
}

// Without a switch the controller is an agent, whose own ranks do not outlive it.
bool Membership::can_rejoin() const {
  return uplink_.switches > 0 || (has_started() && accepted_->plan.may_change);
}

void Membership::rejoin() {
  controller_ = uplink_.route.remote.ip;
  if (!can_rejoin()) return;
  is_leave_answered_ = false;
  transition(Event::kLostController);
}

// Returns whether the offer completes a plan that the rank can accept.
bool Membership::consider(const control::Offer& offer) {
  const Plan& plan = offer.plan;
  if (leave_ || failure_ || (has_started() && !can_rejoin())) return false;
  if (plan.ranks != join_.ranks || plan.payload_bytes > payload_bytes_for(uplink_.mtu)) {
    note({Cause::kMismatch, 0,
          fmt::format("{} planned {} ranks with {}-byte payloads, but host {} "
                      "expects {} ranks and at most {} bytes",
                      uplink_.controller, plan.ranks, plan.payload_bytes, uplink_.host, join_.ranks,
                      payload_bytes_for(uplink_.mtu))});
    return false;
  }
  uint32_t& highest_epoch = uplink_.highest_epochs_seen[tenant_];
  highest_epoch = std::max(highest_epoch, plan.epoch.counter);
  if (accepted_ && plan.epoch <= accepted_->plan.epoch) {
    if (plan == accepted_->plan && offer.entries == accepted_->entries && !is_running_)
      send_acceptance();
    return false;
  }
  if (plan != offered_.plan || offer.entries != offered_.entries) {
    offered_ = {.plan = plan,
                .origin = offer.origin,
                .entries = offer.entries,
                .rank = join_.rank,
                .tenant = tenant_};
  }
  Roster& roster = offered_.roster;
  if (offer.first_rank == roster.size())
    roster.insert(roster.end(), offer.roster.begin(), offer.roster.end());
  transition(Event::kAskedToWait);
  if (roster.size() < plan.ranks) {
    if (!offer.roster.empty()) next_message_ = {};
    return false;
  }
  if (is_usable(offered_)) return true;
  ports_.counters().drop(Drop::kMalformed);
  return false;
}

bool Membership::is_usable(const Assignment& assignment) const {
  const auto roots =
      static_cast<size_t>(std::ranges::count(assignment.roster, true, &RankAddress::is_root));
  const auto is_known = [&](const control::Entry& entry) { return entry.node < uplink_.nodes; };
  const bool continues =
      !has_started() || (assignment.origin == accepted_->origin &&
                         assignment.plan.features == accepted_->plan.features &&
                         assignment.plan.payload_bytes == accepted_->plan.payload_bytes);
  return continues && (assignment.is_leaf() || !assignment.is_root()) &&
         roots + assignment.lanes_in_trees() == assignment.plan.lanes &&
         std::ranges::all_of(assignment.entries, is_known);
}

void Membership::accept(Position first_lacking) {
  accepted_ = std::exchange(offered_, {});
  join_.origin = accepted_->origin;
  join_.epoch = accepted_->plan.epoch;
  first_lacking_ = first_lacking;
  is_running_ = false;
  send_acceptance();
}

void Membership::send_acceptance() {
  const Plan& plan = accepted_->plan;
  send(control::Accept{hash_of(plan, accepted_->roster), first_lacking_}, plan.payload_bytes);
}

void Membership::send(decltype(Control::body) body, size_t padded_bytes) {
  Route route = uplink_.route;
  route.tenant = tenant_;
  send_control(ports_, route, {token_, std::move(body)}, padded_bytes);
}

void Membership::take(const control::Run& run) {
  if (!accepted_ || run.epoch != accepted_->plan.epoch) return;
  if (!is_running_) {
    Plan& plan = accepted_->plan;
    if (run.start > first_lacking_ ||
        run.start.chunk % std::max<uint64_t>(1, plan.round_of_chunks()) != 0) {
      return ports_.counters().drop(Drop::kMalformed);
    }
    plan.start = run.start;
  }
  join_.has_started = is_running_ = true;
  transition(Event::kConfirmed);
}

void Membership::note_data(Epoch epoch) {
  if (!accepted_ || epoch != accepted_->origin || epoch != accepted_->plan.epoch) return;
  join_.has_started = is_running_ = true;
  transition(Event::kSawData);
}

void Membership::take(const control::End& end) {
  note(end.failure);
  add_ranks(departed_, end.departed);
  is_halted_ |= end.is_halted;
  is_leave_answered_ = false;
  transition(Event::kConfirmed);
}

void Membership::take(const control::Gone& gone) {
  if (gone.is_forgotten && can_rejoin()) return rejoin();
  if (gone.is_forgotten || gone.failure.cause == Cause::kRefused || !leave_ || !leave_->stands_by)
    return give_up(gone.failure);
  note(gone.failure);
  if (!std::exchange(is_leave_answered_, true) && is_voting()) hasten_heartbeat();
  transition(Event::kConfirmed);
}

void Membership::take(const control::Survivors& survivors) {
  if (survivors.latest.round > survivors_.latest.round) survivors_.latest = survivors.latest;
  add_ranks(survivors_.lost, survivors.lost);
}

void Membership::note(const Failure& failure) {
  if (failure.ends_job() && !(failure_ && failure_->ends_job())) ++ports_.counters().failures;
  if (!failure_ || failure.overrides(*failure_)) failure_ = failure;
  if (!accepted_ || failure.cause != Cause::kPeerLeft) return;
  // A rank can only finish a job that has started, so this too stands in for a lost Run.
  join_.has_started = true;
  note_data(accepted_->origin);
}

void Membership::leave(const control::Leave& leave) {
  if (leave_) return;
  leave_ = leave;
  next_message_ = {};
}

void Membership::vote(control::Vote vote) {
  vote_ = std::move(vote);
  hasten_heartbeat();
}

void Membership::stop_standing_by() {
  if (!leave_ || !std::exchange(leave_->stands_by, false)) return;
  is_leave_answered_ = false;
  hasten_heartbeat();
}

Time Membership::transmit(Time now, const std::optional<control::Report>& report,
                          bool is_stopping) {
  if (is_over()) return kNever;
  if (controller_ != uplink_.route.remote.ip) rejoin();
  if (now < next_message_) return next_message_;
  if (const auto failure = judge_silence()) {
    give_up(*failure);
    return kNever;
  }
  if (report) send(*report);
  send_heartbeat();
  // At the usual rate, a lossy path could make a live controller seem dead.
  const bool is_overdue = unanswered_ > uplink_.liveness / 2;
  const bool is_hasty = is_leave_answered_ ? is_voting() : awaits_answer() || is_stopping || leave_;
  const Duration interval = is_hasty || is_overdue ? kRetryInterval : kHeartbeatInterval;
  unanswered_ += interval;
  next_message_ = now + interval + stagger(uplink_.heartbeats_paced_until, now);
  return next_message_;
}

void Membership::set_activity(const control::Activity& activity) {
  activity_ = activity;
  join_.has_slots = activity.has_slots;
}

void Membership::send_heartbeat() {
  if (is_leave_answered_) return send(control::Standby{survivors_.latest, vote_});
  if (is_rejoining() || (state_ == State::kJoining && !leave_)) {
    join_.highest_epoch_seen = uplink_.highest_epochs_seen[tenant_];
    join_.ranks_known = static_cast<uint16_t>(offered_.roster.size());
    send(join_);
  } else if (!leave_) {
    accepted_ && accepted_->plan.may_change ? send(activity_) : send(control::Alive{});
  }
  // The new controller must learn of a failure that only the old one knew of.
  if (is_rejoining() && failure_) send(control::Relay{{*failure_, departed_}});
  if (leave_) send(*leave_);
}

std::optional<Failure> Membership::judge_silence() const {
  if (unanswered_ < (has_started() ? uplink_.liveness : kRefusalLimit)) return {};
  if (const auto refusal = uplink_.rx_auth->refusal_by(uplink_.route.remote.ip, tenant_)) {
    return Failure{Cause::kRefused, 0,
                   explain(*refusal, uplink_.controller, "host " + uplink_.host, join_.tenant)};
  }
  if (unanswered_ < uplink_.liveness) return {};
  return Failure{
      Cause::kUnreachable, 0,
      fmt::format("{} ({}) has not answered host {} for {:g} s{}; {}", uplink_.controller,
                  to_string(uplink_.route.remote.ip), uplink_.host, to_seconds(uplink_.liveness),
                  uplink_.why_unreachable, remedy_for_silence())};
}

// Anyone can send a frame of another version, so those never end a job, and only explain a silence.
std::string Membership::remedy_for_silence() const {
  if (ports_.counters().dropped(Drop::kWrongVersion) == foreign_frames_) {
    return "check that it is running, that the link is up, and that both have the same fabric "
           "file and version";
  }
  return fmt::format(
      "meanwhile frames of another protocol version came, and {} speaks only version {} (Weir {}); "
      "run the same release on all nodes",
      uplink_.host, kProtocolVersion, WEIR_VERSION);
}

void Membership::give_up(const Failure& failure) {
  note(failure);
  transition(Event::kEnded);
}

}  // namespace weir
