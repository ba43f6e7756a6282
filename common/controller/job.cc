#include "common/controller/job.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir {
namespace {

// An ended job is remembered for ten seconds, so that a late copy of a Join starts no new one.
constexpr unsigned kRememberedHeartbeats = 50;

}  // namespace

Job::Job(const control::Join& first, std::string controller, Ports& ports)
    : name_(first.job),
      tenant_(first.tenant),
      ranks_(first.ranks),
      controller_(std::move(controller)),
      ports_(ports) {}

Job::~Job() {
  if (data_plane_ != nullptr) data_plane_->remove(epoch_);
}

bool Job::is_open_to(const control::Join& join) const {
  if (plan_) return false;
  if (!failure_) return true;
  // Latecomers to a misconfigured job are told so. After any other failure they may be a restart.
  return failure_->cause == Cause::kMismatch && !members_.contains(join.rank);
}

const control::Join* Job::holder_of(Rank rank) const {
  const auto member = members_.find(rank);
  return member == members_.end() ? nullptr : &member->second.join;
}

void Job::add(const control::Join& join, Token token, const Route& route) {
  const control::Join& other = members_.empty() ? join : members_.begin()->second.join;
  if (join.aggregators != other.aggregators) {
    fail({Cause::kMismatch, 0,
          fmt::format("ranks disagree on the aggregators of job '{}': {} says {}, but rank {} (on "
                      "{}) says {}; check WEIR_AGGREGATORS",
                      name_, describe({other.rank}), name_of(other.aggregators), join.rank,
                      join.host, name_of(join.aggregators))});
  }
  if (join.ranks != ranks_) {
    fail({Cause::kMismatch, 0,
          fmt::format("ranks disagree on the size of job '{}': {} says {}, but rank {} (on {}) "
                      "says {}; check WORLD_SIZE",
                      name_, describe({other.rank}), ranks_, join.rank, join.host, join.ranks)});
  }
  members_.emplace(join.rank, Member{.join = join, .token = token, .route = route});
  ++present_;
}

Roster Job::candidates() const {
  Roster roster;
  for (const auto& [rank, member] : members_) {
    roster.push_back({member.route.remote, member.join.queue_pair, member.join.has_slots});
  }
  return roster;
}

void Job::offer(const Plan& plan, Roster roster) {
  plan_ = plan;
  epoch_ = plan.epoch;
  roster_ = std::move(roster);
  plan_hash_ = hash_of(plan, roster_);
  answer_all();
}

bool Job::offer_in(DataPlane& data_plane, const Plan& plan) {
  std::vector<Route> routes;
  for (const auto& [rank, member] : members_) {
    routes.push_back(member.route);
    routes.back().queue_pair = member.join.queue_pair;
  }
  const std::vector<QueuePair> queue_pairs = data_plane.install(plan, tenant_, std::move(routes));
  if (queue_pairs.empty()) return false;
  data_plane_ = &data_plane;
  for (auto& [rank, member] : members_) member.queue_pair = queue_pairs[rank];
  Roster roster = candidates();
  for (Seat& seat : roster) seat.is_root = false;
  offer(plan, std::move(roster));
  return true;
}

void Job::receive(Rank rank, const Control& message) {
  Member& member = members_.at(rank);
  member.silent_heartbeats = 0;
  if (const auto* acceptance = std::get_if<control::Accept>(&message.body)) {
    return accept(member, acceptance->plan_hash);
  }
  if (const auto* report = std::get_if<control::Report>(&message.body)) {
    report_ = *report;
    ++reports_;
    return;
  }
  if (const auto* join = std::get_if<control::Join>(&message.body)) {
    member.join.seats_known = std::min(join->seats_known, ranks_);
  }
  if (const auto* leave = std::get_if<control::Leave>(&message.body)) take_leave(member, *leave);
  answer(member);
}

void Job::accept(Member& member, uint32_t plan_hash) {
  if (!plan_ || failure_ || member.has_accepted || plan_hash != plan_hash_) return;
  member.has_accepted = true;
  if (++accepted_ < ranks_) return;
  if (data_plane_ != nullptr) data_plane_->start(epoch_);
  answer_all();
}

void Job::take_leave(Member& member, const control::Leave& leave) {
  if (leave.departure == Departure::kTimedOut) {
    if (!has_fresh_report(member)) return;
    check_agreement();
  }
  depart(member, explain(member, leave));
}

// An older one could blame ranks that have called since. The Leave comes again meanwhile.
bool Job::has_fresh_report(Member& timed_out) const {
  if (!is_running() || data_plane_ != nullptr || failure_) return true;
  if (!timed_out.reports_at_timeout) timed_out.reports_at_timeout = reports_;
  return timed_out.reports_at_timeout < reports_;
}

void Job::depart(Member& member, Failure failure) {
  if (std::exchange(member.has_left, true)) return;
  --present_;
  departed_.insert(std::ranges::upper_bound(departed_, member.join.rank), member.join.rank);
  fail(std::move(failure));
  if (data_plane_ == nullptr) return;
  data_plane_->retire(epoch_, member.join.rank);
  if (is_over()) data_plane_->remove(epoch_);
}

void Job::fail(Failure failure) {
  if (failure_ && !failure.overrides(*failure_)) return;
  // A rank that leaves over the job's failure may have done less, but it is not the cause.
  if (failure_ && failure_->ends_job() && !failure.ends_job()) {
    failure_->first_collective = failure.first_collective;
  } else {
    failure_ = std::move(failure);
  }
  answer_all();
}

void Job::answer(const Member& member) {
  const auto send = [&](auto body, size_t padded_bytes = 0) {
    send_control(ports_, member.route, {member.token, std::move(body)}, padded_bytes);
  };
  if (failure_ && member.has_left) return send(control::Gone{*failure_});
  if (failure_) return send(control::End{*failure_, departed_});
  if (is_running()) return send(control::Run{});
  send(control::Wait{});
  if (!plan_ || member.has_accepted) return;
  const uint16_t first = member.join.seats_known;
  const auto page =
      std::span(roster_).subspan(first, std::min<size_t>(kSeatsPerOffer, ranks_ - first));
  send(control::Offer{*plan_, member.queue_pair, first, {page.begin(), page.end()}},
       plan_->payload_bytes);
}

void Job::answer_all() {
  for (const auto& [rank, member] : members_) {
    if (!member.has_left) answer(member);
  }
}

void Job::tick() {
  if (is_over()) {
    ++heartbeats_since_end_;
    return;
  }
  for (auto& [rank, member] : members_) {
    if (member.has_left || ++member.silent_heartbeats <= kSilentHeartbeats) continue;
    depart(member, {Cause::kPeerDied, 0,
                    fmt::format("{} is lost: {} has heard nothing from the agent on {} for {:g} s",
                                describe({rank}), controller_, member.join.host,
                                to_seconds(kSilentHeartbeats * kHeartbeatInterval))});
  }
  check_acceptance();
  // A dispute waits one interval for the remaining ranks, so that the message can list them too.
  const Aggregator* const running = aggregator();
  if (running == nullptr) return;
  if (const auto& dispute = running->agreement().dispute()) {
    if (std::exchange(dispute_has_waited_, true) || dispute->has_heard_all()) check_agreement();
  }
}

// A rank that is heard but never accepts is behind a path that drops full-sized frames.
void Job::check_acceptance() {
  if (!plan_ || is_running() || ++heartbeats_since_offer_ <= kSilentHeartbeats + 1) return;
  for (const auto& [rank, member] : members_) {
    if (member.has_accepted) continue;
    fail({Cause::kUnreachable, 0,
          fmt::format("small frames pass between {} and {}, but those with {} bytes of payload do "
                      "not: the path's MTU is below the fabric's {}; lower `mtu` or fix the path",
                      describe({rank}), controller_, plan_->payload_bytes, member.join.mtu)});
  }
}

void Job::check_agreement() {
  const Aggregator* const running = aggregator();
  if (running == nullptr) return;
  if (const auto& dispute = running->agreement().dispute()) {
    fail({Cause::kMismatch, static_cast<uint64_t>(dispute->collective.index()),
          dispute->describe()});
  }
}

bool Job::can_be_forgotten() const {
  return is_over() && heartbeats_since_end_ > kRememberedHeartbeats;
}

}  // namespace weir
