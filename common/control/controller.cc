#include "common/control/controller.h"

#include <fmt/core.h>

namespace weir {
namespace {

// Long enough for the agent of a killed rank to have reported its death, or to have fallen silent.
constexpr unsigned kContestHeartbeats = 5;

}  // namespace

void Controller::receive(const Control& message, const Route& reply_route, Time now) {
  if (next_tick_ == kNever) next_tick_ = now + kHeartbeatInterval;

  const Ipv4 sender = reply_route.remote.ip;
  auto known = members_.find({message.tenant, sender, message.token});
  if (known != members_.end() && known->second.job->has_moved_on(known->second.rank, message)) {
    known->second.job->forget();
    forget_old_jobs();
    known = members_.end();
  }
  if (known != members_.end() && belongs_elsewhere(known->second, message)) {
    members_.erase(std::exchange(known, members_.end()));
  }
  if (const auto* const answer = std::get_if<control::Installed>(&message.body)) {
    const auto job = by_token_.find({message.tenant, message.token});
    if (job != by_token_.end())
      pass_on(*job->second, [&] { job->second->receive(*answer, sender); });
  } else if (known != members_.end()) {
    pass_on(*known->second.job, [&] { known->second.job->receive(known->second.rank, message); });
  } else if (std::holds_alternative<control::Join>(message.body)) {
    welcome(message, reply_route, now);
  } else {
    const Failure forgotten{
        Cause::kUnreachable, 0,
        fmt::format("{} does not know this job: it was restarted, or gave this host up", title_)};
    send_control(nodes_.ports, reply_route, {message.token, control::Gone{forgotten, true}});
  }
}

// Lets `event` act on the job. Plans are then reviewed if the job has come to need one, has woken,
// may move again, or has given its slots back.
void Controller::pass_on(Job& job, const std::function<void()>& event) {
  const auto state = [&] { return std::tuple(job.needs_plan(), job.is_waking(), job.is_over()); };
  const auto before = state();
  const bool was_pinned = job.is_pinned();
  event();
  needs_review_ |= state() != before || (was_pinned && !job.is_pinned());
}

// After a takeover, a rank that missed its job's Run is taken for the first of a new job. It moves
// to the real job once a rank that did get the Run has joined.
bool Controller::belongs_elsewhere(const Place& place, const Control& message) {
  const auto* const join = std::get_if<control::Join>(&message.body);
  return join != nullptr && join->origin != Epoch{} && !place.job->has_started() &&
         latest_.contains({join->tenant, join->job, join->origin}) && place.job->remove(place.rank);
}

void Controller::welcome(const Control& message, const Route& route, Time now) {
  const auto& join = std::get<control::Join>(message.body);
  if (fabric_.id_of(join.tenant) != message.tenant)
    return nodes_.ports.counters().drop(Drop::kWrongKey);
  const MemberKey member{message.tenant, route.remote.ip, message.token};
  Job* open = job_for(join);
  const bool is_counted = open != nullptr && contenders_.contains(member);
  if (const auto limit =
          is_counted ? std::nullopt : admission_.admit(message.tenant, open == nullptr, now)) {
    const Failure full{
        Cause::kRefused, 0,
        fmt::format("{} has reached its limit of {}{}; try again later", title_, *limit,
                    fabric_.has_keys() ? fmt::format(" for tenant '{}'", join.tenant) : "")};
    return send_control(nodes_.ports, route, {message.token, control::Gone{full}});
  }
  if (open == nullptr)
    open = latest_[key_of(join)] = &jobs_.emplace_back(join, message.tenant, title_, nodes_);
  Job& job = *open;
  if (job.holder_of(join.rank) != nullptr) return contest(job, message, route);
  contenders_.erase(member);
  job.add(join, message.token, route);
  members_[member] = {&job, join.rank};
  if (join.rank == 0) by_token_[{message.tenant, message.token}] = &job;
  if (join.mtu != fabric_.mtu) {
    job.fail({Cause::kMismatch, 0,
              fmt::format("host {} (rank {}) has MTU {}, but {} has MTU {}; start all nodes "
                          "from the same fabric file",
                          join.host, join.rank, join.mtu, title_, fabric_.mtu)});
  }
  job.needs_plan() ? planning_.review() : job.receive(join.rank, message);
}

Controller::JobKey Controller::key_of(const control::Join& join) const {
  const bool is_taken_over =
      join.has_started || latest_.contains({join.tenant, join.job, join.origin});
  return {join.tenant, join.job, is_taken_over ? join.origin : Epoch{}};
}

Job* Controller::job_for(const control::Join& join) const {
  const auto latest = latest_.find(key_of(join));
  if (latest == latest_.end()) return nullptr;
  const bool is_taken_over = std::get<Epoch>(latest->first) != Epoch{};
  return is_taken_over || latest->second->is_open_to(join) ? latest->second : nullptr;
}

// Two agents claim one rank. The newcomer waits, in case it is the restart of a holder that has
// died. It is refused if the holder goes on sending heartbeats.
void Controller::contest(const Job& job, const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  const unsigned waited = contenders_[{message.tenant, route.remote.ip, message.token}];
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
  if (std::exchange(needs_review_, false)) planning_.review();
  planning_.collect();
  if (now < next_tick_) return next_tick_;
  for (Job& job : jobs_) {
    pass_on(job, [&] { job.tick(); });
    needs_review_ |= job.needs_plan();
  }
  needs_review_ |= planning_.park_idle_jobs();
  for (auto& [key, waited] : contenders_) ++waited;
  std::erase_if(contenders_, [&](const auto& entry) {
    return entry.second > kContestHeartbeats + 2 * nodes_.most_silent_heartbeats();
  });
  forget_old_jobs();
  next_tick_ = jobs_.empty() && contenders_.empty() ? kNever : now + kHeartbeatInterval;
  return needs_review_ ? now : next_tick_;
}

void Controller::forget_old_jobs() {
  std::erase_if(members_, [](const auto& entry) { return entry.second.job->can_be_forgotten(); });
  std::erase_if(by_token_, [](const auto& entry) { return entry.second->can_be_forgotten(); });
  std::erase_if(latest_, [](const auto& entry) { return entry.second->can_be_forgotten(); });
  std::erase_if(jobs_, [](const Job& job) { return job.can_be_forgotten(); });

  admission_.clear_counts();
  for (const Job& job : jobs_) admission_.count(job.tenant_id(), 1, 0);
  for (const auto& [member, place] : members_) admission_.count(std::get<TenantId>(member), 0, 1);
  for (const auto& [member, waited] : contenders_)
    admission_.count(std::get<TenantId>(member), 0, 1);
}

std::vector<JobStatus> Controller::status() const {
  std::vector<JobStatus> statuses;
  for (const Job& job : jobs_) {
    if (!job.is_over()) statuses.push_back(job.status());
  }
  return statuses;
}

}  // namespace weir
