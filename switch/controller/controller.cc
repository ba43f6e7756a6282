#include "switch/controller/controller.h"

#include <fmt/core.h>

#include "common/base/units.h"

namespace weir {
namespace {

// Includes the ranks of jobs that ended in the last few seconds.
constexpr size_t kMaxSeats = 1 << 16;

// Long enough for the agent of a killed predecessor to have said so, or to have fallen silent.
constexpr unsigned kContestHeartbeats = 5;

bool is_from_agent(const Control& message) {
  return std::holds_alternative<control::Join>(message.body) ||
         std::holds_alternative<control::Accept>(message.body) ||
         std::holds_alternative<control::Alive>(message.body) ||
         std::holds_alternative<control::Leave>(message.body);
}

}  // namespace

void Controller::receive(const Message& message, Time now) {
  const auto control = parse_control(message.payload.bytes());
  if (!control || !is_from_agent(*control)) return ports_.counters().drop(Drop::kMalformed);
  const Route& route = message.reply_route;
  if (next_tick_ == kNever) next_tick_ = now + kHeartbeatInterval;

  if (const auto seat = seats_.find({route.remote.ip, control->token}); seat != seats_.end()) {
    seat->second.job->receive(seat->second.rank, *control);
  } else if (std::holds_alternative<control::Join>(control->body)) {
    welcome(*control, route);
  } else {
    const Failure forgotten{
        Cause::kUnreachable, 0,
        fmt::format("switch {} does not know this job: it was restarted, or gave this host up",
                    config_.name)};
    send_control(ports_, route, {control->token, control::Gone{forgotten}});
  }
}

void Controller::welcome(const Control& message, const Route& route) {
  const auto& join = std::get<control::Join>(message.body);
  if (seats_.size() + contenders_.size() >= kMaxSeats) {
    const Failure full{Cause::kRefused, 0,
                       fmt::format("switch {} has its limit of {} ranks; try again later",
                                   config_.name, kMaxSeats)};
    return send_control(ports_, route, {message.token, control::Gone{full}});
  }
  Job& job = *job_for(join);
  if (job.holder_of(join.rank) != nullptr) return contest(job, message, route);

  highest_epoch_ = std::max(highest_epoch_, join.highest_epoch_seen);
  job.add(join, message.token, route);
  seats_[{route.remote.ip, message.token}] = {&job, join.rank};
  if (join.mtu != config_.mtu) {
    job.fail({Cause::kMismatch, 0,
              fmt::format("host {} (rank {}) has MTU {}, but switch {} has MTU {}; start all nodes "
                          "from the same fabric file",
                          join.host, join.rank, join.mtu, config_.name, config_.mtu)});
  }
  if (job.needs_plan()) return plan(job, join.ranks);
  job.receive(join.rank, message);
}

Job* Controller::job_for(const control::Join& join) {
  Job*& latest = latest_[{join.tenant, join.job}];
  if (latest == nullptr || !latest->is_open_to(join)) {
    latest = &jobs_.emplace_back(join, config_.name, data_plane_, ports_);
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

void Controller::plan(Job& job, uint16_t ranks) {
  const Plan plan{.epoch = {++highest_epoch_, config_.id},
                  .ranks = ranks,
                  .payload_bytes = static_cast<uint16_t>(payload_bytes_for(config_.mtu)),
                  .lanes = config_.lanes,
                  .window_chunks = config_.window_chunks};
  if (job.offer(plan)) return;
  const uint64_t needed = uint64_t{plan.payload_bytes} * plan.lanes * kSlotsPerReservedChunk;
  job.fail({Cause::kRefused, 0,
            fmt::format("the pool of switch {} ({}) has no room for this job's reserve of {}; "
                        "raise `pool`, or wait for another job to end",
                        config_.name, format_size(config_.pool_bytes), format_size(needed))});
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
