#include "common/controller/controller.h"

#include <fmt/core.h>

namespace weir {
namespace {

// Includes the ranks of jobs that ended in the last few seconds.
constexpr size_t kMaxSeats = 1 << 16;

// Long enough for the agent of a killed predecessor to have said so, or to have fallen silent.
constexpr unsigned kContestHeartbeats = 5;

}  // namespace

void Controller::receive(const Control& message, const Route& reply_route, Time now) {
  if (next_tick_ == kNever) next_tick_ = now + kHeartbeatInterval;

  const Ipv4 sender = reply_route.remote.ip;
  auto seat = seats_.find({sender, message.token});
  if (seat != seats_.end() && seat->second.job->was_lost_sight_of(seat->second.rank, message)) {
    seat->second.job->forget();
    forget_old_jobs();
    seat = seats_.end();
  }
  if (seat != seats_.end() && belongs_elsewhere(seat->second, message)) {
    seats_.erase(std::exchange(seat, seats_.end()));
  }
  if (const auto* const answer = std::get_if<control::Installed>(&message.body)) {
    const auto job = by_token_.find(message.token);
    if (job != by_token_.end())
      pass_on(*job->second, [&] { job->second->receive(*answer, sender); });
  } else if (seat != seats_.end()) {
    pass_on(*seat->second.job, [&] { seat->second.job->receive(seat->second.rank, message); });
  } else if (std::holds_alternative<control::Join>(message.body)) {
    welcome(message, reply_route);
  } else {
    const Failure forgotten{
        Cause::kUnreachable, 0,
        fmt::format("{} does not know this job: it was restarted, or gave this host up", title_)};
    send_control(nodes_.ports, reply_route, {message.token, control::Gone{forgotten, true}});
  }
}

// Plans are reviewed when a job comes to need one, may move again, or gives its slots back.
void Controller::pass_on(Job& job, const std::function<void()>& event) {
  const std::pair before(job.needs_plan(), job.is_over());
  const bool was_pinned = job.is_pinned();
  event();
  needs_review_ |=
      std::pair(job.needs_plan(), job.is_over()) != before || (was_pinned && !job.is_pinned());
}

// A rank that missed its job's Run joins as a newcomer, until one that did not miss it has come.
bool Controller::belongs_elsewhere(const Place& place, const Control& message) {
  const auto* const join = std::get_if<control::Join>(&message.body);
  return join != nullptr && join->origin != Epoch{} && !place.job->has_started() &&
         latest_.contains({join->tenant, join->job, join->origin}) && place.job->remove(place.rank);
}

void Controller::welcome(const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  if (seats_.size() + contenders_.size() >= kMaxSeats) {
    const Failure full{
        Cause::kRefused, 0,
        fmt::format("{} has its limit of {} ranks; try again later", title_, kMaxSeats)};
    return send_control(nodes_.ports, route, {message.token, control::Gone{full}});
  }
  Job& job = *job_for(join);
  if (job.holder_of(join.rank) != nullptr) return contest(job, message, route);

  job.add(join, message.token, route);
  seats_[{route.remote.ip, message.token}] = {&job, join.rank};
  if (join.rank == 0) by_token_[message.token] = &job;
  if (join.mtu != mtu_) {
    job.fail({Cause::kMismatch, 0,
              fmt::format("host {} (rank {}) has MTU {}, but {} has MTU {}; start all nodes "
                          "from the same fabric file",
                          join.host, join.rank, join.mtu, title_, mtu_)});
  }
  job.needs_plan() ? planning_.review(jobs_) : job.receive(join.rank, message);
}

Job* Controller::job_for(const control::Join& join) {
  const bool is_taken_over =
      join.origin != Epoch{} &&
      (join.has_started || latest_.contains({join.tenant, join.job, join.origin}));
  Job*& latest = latest_[{join.tenant, join.job, is_taken_over ? join.origin : Epoch{}}];
  if (latest == nullptr || (!is_taken_over && !latest->is_open_to(join))) {
    latest = &jobs_.emplace_back(join, title_, nodes_);
  }
  return latest;
}

// The newcomer waits in case the holder is its own dead predecessor, and is refused if it is not.
void Controller::contest(const Job& job, const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  const unsigned waited = contenders_[{route.remote.ip, message.token}];
  if (waited < kContestHeartbeats || job.silence_of(join.rank) + 1 >= kContestHeartbeats) {
    return send_control(nodes_.ports, route, {message.token, control::Wait{}});
  }
  const Failure taken{Cause::kRefused, 0,
                      fmt::format("job '{}' already has a rank {}, on {}; give each rank its own "
                                  "RANK, and each job its own WEIR_JOB",
                                  join.job, join.rank, job.holder_of(join.rank)->host)};
  send_control(nodes_.ports, route, {message.token, control::Gone{taken}});
}

Time Controller::tick(Time now) {
  const uint64_t version = nodes_.topology.version();
  needs_review_ |= std::exchange(topology_version_, version) != version;
  if (std::exchange(needs_review_, false)) planning_.review(jobs_);
  planning_.collect(jobs_);
  if (now < next_tick_) return next_tick_;
  for (Job& job : jobs_) {
    pass_on(job, [&] { job.tick(); });
    needs_review_ |= job.needs_plan();
  }
  for (auto& [key, waited] : contenders_) ++waited;
  std::erase_if(contenders_,
                [](const auto& entry) { return entry.second > 2 * kSilentHeartbeats; });
  forget_old_jobs();
  next_tick_ = jobs_.empty() && contenders_.empty() ? kNever : now + kHeartbeatInterval;
  return needs_review_ ? now : next_tick_;
}

void Controller::forget_old_jobs() {
  std::erase_if(seats_, [](const auto& entry) { return entry.second.job->can_be_forgotten(); });
  std::erase_if(by_token_, [](const auto& entry) { return entry.second->can_be_forgotten(); });
  std::erase_if(latest_, [](const auto& entry) { return entry.second->can_be_forgotten(); });
  std::erase_if(jobs_, [](const Job& job) { return job.can_be_forgotten(); });
}

std::vector<JobStatus> Controller::status() const {
  std::vector<JobStatus> statuses;
  for (const Job& job : jobs_) {
    if (!job.is_over()) statuses.push_back(job.status());
  }
  return statuses;
}

}  // namespace weir
