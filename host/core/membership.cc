#include "host/core/membership.h"

#include <fmt/core.h>

namespace weir {
namespace {

// Joining and leaving hold up an application, so they are repeated sooner than heartbeats.
constexpr Duration kRetryInterval = std::chrono::milliseconds(40);
constexpr Duration kSilenceLimit = kSilentHeartbeats * kHeartbeatInterval;

}  // namespace

Membership::Membership(control::Join join, Token token, Uplink& uplink, Ports& ports)
    : join_(std::move(join)), token_(token), uplink_(uplink), ports_(ports) {}

void Membership::receive(const Control& message) {
  if (is_over_) return;
  unanswered_ = {};
  if (const auto* offer = std::get_if<control::Offer>(&message.body)) consider(*offer);
  if (std::holds_alternative<control::Run>(message.body) && has_accepted_) is_running_ = true;
  if (const auto* end = std::get_if<control::End>(&message.body)) {
    note(end->failure);
    if (end->departed.size() > departed_.size()) departed_ = end->departed;
  }
  if (const auto* gone = std::get_if<control::Gone>(&message.body)) {
    note(gone->failure);
    is_over_ = true;
  }
}

void Membership::consider(const control::Offer& offer) {
  const Plan& plan = offer.plan;
  if (is_running_ || leave_ || plan.epoch < offered_.plan.epoch) return;
  if (plan.ranks != join_.ranks || plan.payload_bytes > payload_bytes_for(uplink_.mtu)) {
    return note({Cause::kMismatch, 0,
                 fmt::format("{} planned {} ranks with {}-byte payloads, but host {} "
                             "expects {} ranks and at most {} bytes",
                             uplink_.controller, plan.ranks, plan.payload_bytes, uplink_.host,
                             join_.ranks, payload_bytes_for(uplink_.mtu))});
  }
  if (plan != offered_.plan) {
    offered_ = {.plan = plan, .switch_route = uplink_.route, .rank = join_.rank};
    offered_.switch_route.queue_pair = offer.queue_pair;
    has_accepted_ = false;
  }
  uplink_.highest_epoch_seen = std::max(uplink_.highest_epoch_seen, plan.epoch.counter);
  Roster& roster = offered_.roster;
  if (offer.first_seat == roster.size() && !offer.seats.empty()) {
    roster.insert(roster.end(), offer.seats.begin(), offer.seats.end());
    if (roster.size() < plan.ranks) next_message_ = {};
  }
  if (roster.size() == plan.ranks) accept();
}

void Membership::accept() {
  const Plan& plan = offered_.plan;
  const auto roots = std::ranges::count(offered_.roster, true, &Seat::is_root);
  if (roots != (plan.is_in_switch() ? 0 : plan.lanes))
    return ports_.counters().drop(Drop::kMalformed);
  has_accepted_ = true;
  send_control(ports_, uplink_.route, {token_, control::Accept{hash_of(plan, offered_.roster)}},
               plan.payload_bytes);
}

void Membership::note(const Failure& failure) {
  if (!failure_ || failure.overrides(*failure_)) failure_ = failure;
  // A rank can only finish a job that has started, so this too stands in for a lost Run.
  if (has_accepted_ && failure.cause == Cause::kPeerLeft) is_running_ = true;
}

void Membership::leave(const control::Leave& leave) {
  if (leave_) return;
  leave_ = leave;
  next_message_ = {};
}

Time Membership::transmit(Time now, const Root* root) {
  if (is_over_) return kNever;
  if (now < next_message_) return next_message_;
  if (unanswered_ >= kSilenceLimit) {
    give_up();
    return kNever;
  }
  if (const auto report = root != nullptr ? root->report() : std::nullopt) {
    send_control(ports_, uplink_.route, {token_, *report});
  }
  Control message{token_, control::Alive{}};
  if (leave_) {
    message.body = *leave_;
  } else if (!is_running_) {
    join_.highest_epoch_seen = uplink_.highest_epoch_seen;
    join_.seats_known = static_cast<uint16_t>(offered_.roster.size());
    message.body = join_;
  }
  send_control(ports_, uplink_.route, message);

  const Duration interval = is_running_ && !is_in_a_hurry_ ? kHeartbeatInterval : kRetryInterval;
  unanswered_ += interval;
  next_message_ = now + interval;
  return next_message_;
}

void Membership::give_up() {
  note({Cause::kUnreachable, 0,
        fmt::format("{} ({}) has not answered host {} for {:g} s; check that it is running, "
                    "that the link is up, and that both have the same fabric file and version",
                    uplink_.controller, to_string(uplink_.route.remote.ip), uplink_.host,
                    to_seconds(kSilenceLimit))});
  is_over_ = true;
}

}  // namespace weir
