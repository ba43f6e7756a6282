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

  if (const auto seat = seats_.find({reply_route.remote.ip, message.token}); seat != seats_.end()) {
    seat->second.job->receive(seat->second.rank, message);
  } else if (std::holds_alternative<control::Join>(message.body)) {
    welcome(message, reply_route);
  } else {
    const Failure forgotten{
        Cause::kUnreachable, 0,
        fmt::format("{} does not know this job: it was restarted, or gave this host up",
                    config_.title)};
    send_control(ports_, reply_route, {message.token, control::Gone{forgotten}});
  }
}

void Controller::welcome(const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  if (seats_.size() + contenders_.size() >= kMaxSeats) {
    const Failure full{
        Cause::kRefused, 0,
        fmt::format("{} has its limit of {} ranks; try again later", config_.title, kMaxSeats)};
    return send_control(ports_, route, {message.token, control::Gone{full}});
  }
  Job& job = *job_for(join);
  if (job.holder_of(join.rank) != nullptr) return contest(job, message, route);

  highest_epoch_ = std::max(highest_epoch_, join.highest_epoch_seen);
  job.add(join, message.token, route);
  seats_[{route.remote.ip, message.token}] = {&job, join.rank};
  if (join.mtu != config_.mtu) {
    job.fail({Cause::kMismatch, 0,
              fmt::format("host {} (rank {}) has MTU {}, but {} has MTU {}; start all nodes "
                          "from the same fabric file",
                          join.host, join.rank, join.mtu, config_.title, config_.mtu)});
  }
  if (job.needs_plan()) return plan(job, join);
  job.receive(join.rank, message);
}

Job* Controller::job_for(const control::Join& join) {
  Job*& latest = latest_[{join.tenant, join.job}];
  if (latest == nullptr || !latest->is_open_to(join)) {
    latest = &jobs_.emplace_back(join, config_.title, ports_);
  }
  return latest;
}

// The newcomer waits in case the holder is its own dead predecessor, and is refused if it is not.
void Controller::contest(const Job& job, const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  const unsigned waited = contenders_[{route.remote.ip, message.token}];
  if (waited < kContestHeartbeats || job.silence_of(join.rank) + 1 >= kContestHeartbeats) {
    return send_control(ports_, route, {message.token, control::Wait{}});
  }
  const Failure taken{Cause::kRefused, 0,
                      fmt::format("job '{}' already has a rank {}, on {}; give each rank its own "
                                  "RANK, and each job its own WEIR_JOB",
                                  join.job, join.rank, job.holder_of(join.rank)->host)};
  send_control(ports_, route, {message.token, control::Gone{taken}});
}

void Controller::plan(Job& job, const control::Join& last) {
  const Aggregators wanted = last.aggregators;
  const Plan in_switch = plan_in_switch(config_, {++highest_epoch_, config_.id}, last.ranks);
  const bool tries_switch = wanted == Aggregators::kAuto || wanted == Aggregators::kSwitch;
  if (tries_switch && data_plane_ != nullptr && job.offer_in(*data_plane_, in_switch)) return;
  if (wanted == Aggregators::kSwitch) {
    return job.fail({Cause::kRefused, 0,
                     explain_no_slots(config_) + ", or allow agents with WEIR_AGGREGATORS=auto"});
  }
  Roster roster = job.candidates();
  const auto in_agents =
      tries_switch ? plan_in_agents(in_switch, Aggregators::kSharded, why_no_slots(config_), roster)
                   : plan_in_agents(in_switch, wanted, Detour::kRequested, roster);
  if (in_agents) return job.offer(*in_agents, std::move(roster));
  job.fail({Cause::kRefused, 0,
            fmt::format("none of this job's hosts has room in its `pool`{}",
                        tries_switch ? ", and " + explain_no_slots(config_)
                                     : "; raise that, or set WEIR_AGGREGATORS=auto")});
}

Time Controller::tick(Time now) {
  if (now < next_tick_) return next_tick_;
  for (Job& job : jobs_) job.tick();
  for (auto& [key, waited] : contenders_) ++waited;
  std::erase_if(contenders_,
                [](const auto& entry) { return entry.second > 2 * kSilentHeartbeats; });
  forget_old_jobs();
  next_tick_ = jobs_.empty() && contenders_.empty() ? kNever : now + kHeartbeatInterval;
  return next_tick_;
}

void Controller::forget_old_jobs() {
  std::erase_if(seats_, [](const auto& entry) { return entry.second.job->can_be_forgotten(); });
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
