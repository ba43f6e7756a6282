#include "switch/controller/job.h"

#include <fmt/core.h>

namespace weir {
namespace {

// An ended job is remembered for ten seconds, so that a late copy of a Join starts no new one.
constexpr unsigned kRememberedHeartbeats = 50;

}  // namespace

Job::Job(const control::Join& first, std::string switch_name, DataPlane& data_plane, Ports& ports)
    : name_(first.job),
      tenant_(first.tenant),
      ranks_(first.ranks),
      switch_name_(std::move(switch_name)),
      data_plane_(data_plane),
      ports_(ports) {}

Job::~Job() {
  if (plan_) data_plane_.remove(plan_->epoch);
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
  if (!members_.empty() && join.ranks != ranks_) {
    fail({Cause::kMismatch, 0,
          fmt::format("ranks disagree on the size of job '{}': {} says {}, but rank {} (on {}) "
                      "says {}; check WORLD_SIZE",
                      name_, describe({members_.begin()->first}), ranks_, join.rank, join.host,
                      join.ranks)});
  }
  members_.emplace(join.rank, Member{.join = join, .token = token, .route = route});
  ++present_;
}

bool Job::offer(const Plan& plan) {
  std::vector<Route> routes;
  for (const auto& [rank, member] : members_) {
    routes.push_back(member.route);
    routes.back().queue_pair = member.join.queue_pair;
  }
  const std::vector<QueuePair> queue_pairs = data_plane_.install(plan, tenant_, std::move(routes));
  if (queue_pairs.empty()) return false;
  plan_ = plan;
  for (auto& [rank, member] : members_) member.queue_pair = queue_pairs[rank];
  answer_all();
  return true;
}

void Job::receive(Rank rank, const Control& message) {
  Member& member = members_.at(rank);
  member.silent_heartbeats = 0;
  if (const auto* acceptance = std::get_if<control::Accept>(&message.body)) {
    return accept(member, acceptance->plan_hash);
  }
  if (const auto* leave = std::get_if<control::Leave>(&message.body)) {
    if (leave->departure == Departure::kTimedOut) check_agreement();
    depart(member, explain(member, *leave));
  }
  answer(member);
}

void Job::accept(Member& member, uint32_t plan_hash) {
  if (!plan_ || failure_ || member.has_accepted || plan_hash != hash_of(*plan_)) return;
  member.has_accepted = true;
  if (++accepted_ < ranks_) return;
  data_plane_.start(plan_->epoch);
  answer_all();
}

void Job::depart(Member& member, Failure failure) {
  if (std::exchange(member.has_left, true)) return;
  --present_;
  fail(std::move(failure));
  if (!plan_) return;
  data_plane_.retire(plan_->epoch, member.join.rank);
  if (is_over()) data_plane_.remove(plan_->epoch);
}

void Job::fail(Failure failure) {
  if (failure_ && failure_->first_collective <= failure.first_collective) return;
  failure_ = std::move(failure);
  answer_all();
}

void Job::answer(const Member& member) {
  const auto send = [&](auto body, size_t padded_bytes = 0) {
    send_control(ports_, member.route, {member.token, std::move(body)}, padded_bytes);
  };
  if (failure_)
    return member.has_left ? send(control::Gone{*failure_}) : send(control::End{*failure_});
  if (accepted_ == ranks_) return send(control::Run{});
  send(control::Wait{});
  if (plan_ && !member.has_accepted) {
    send(control::Offer{*plan_, member.queue_pair}, plan_->payload_bytes);
  }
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
                                describe({rank}), switch_name_, member.join.host,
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
  if (!plan_ || accepted_ == ranks_ || ++heartbeats_since_offer_ <= kSilentHeartbeats + 1) return;
  for (const auto& [rank, member] : members_) {
    if (member.has_accepted) continue;
    fail({Cause::kUnreachable, 0,
          fmt::format("small frames pass between {} and {}, but those with {} bytes of payload do "
                      "not: the path's MTU is below the fabric's {}; lower `mtu` or fix the path",
                      describe({rank}), switch_name_, plan_->payload_bytes, member.join.mtu)});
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

Failure Job::explain(const Member& member, const control::Leave& leave) const {
  const std::string who = describe({member.join.rank});
  const uint64_t done = leave.collectives_done;
  switch (leave.departure) {
    case Departure::kAborted:
      return {Cause::kAborted, done, fmt::format("{} aborted the job", who)};
    case Departure::kDied:
      return {Cause::kPeerDied, done, fmt::format("{} died or exited without closing", who)};
    case Departure::kTimedOut:
      return {Cause::kTimeout, done,
              fmt::format("{} timed out {}", who, explain_timeout(leave.late_collective))};
    case Departure::kFinished:
      break;
  }
  return {Cause::kPeerLeft, done, fmt::format("{} left the job before collective {}", who, done)};
}

std::string Job::explain_timeout(uint64_t collective) const {
  const Aggregator* const running = aggregator();
  if (running == nullptr) {
    return fmt::format("joining job '{}': {} never joined", name_, describe(absent_ranks()));
  }
  const auto number = static_cast<int64_t>(std::min<uint64_t>(collective, INT64_MAX));
  const Holdup holdup = running->holdup(CollectiveNumber(number));
  if (holdup.ranks.empty()) return fmt::format("in collective {}, which was under way", collective);
  return fmt::format("in collective {}: {} {}", collective, describe(holdup.ranks),
                     holdup.have_called ? "called it but did not keep up" : "never called it");
}

std::string Job::describe(const std::vector<Rank>& ranks) const {
  const control::Join* const only = ranks.size() == 1 ? holder_of(ranks.front()) : nullptr;
  return describe_ranks(ranks) + (only != nullptr ? fmt::format(" (on {})", only->host) : "");
}

std::vector<Rank> Job::absent_ranks() const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < ranks_; ++rank) {
    if (!members_.contains(rank) || (plan_ && !members_.at(rank).has_accepted))
      ranks.push_back(rank);
  }
  return ranks;
}

JobStatus Job::status() const {
  JobStatus status{
      .name = name_, .tenant = tenant_, .state = "joining", .ranks = ranks_, .plan = plan_};
  for (const auto& [rank, member] : members_) status.hosts[rank] = member.join.host;
  status.waiting_for = absent_ranks();
  if (const Aggregator* const running = aggregator()) {
    status.state = "running";
    status.collectives = running->agreement().agreed().index();
    status.chunks_granted = running->chunks_granted();
    status.waiting_for = running->holdup().ranks;
  }
  if (failure_) {
    status.state = "ending";
    status.error = failure_->text;
  }
  return status;
}

}  // namespace weir
