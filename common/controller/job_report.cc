// What a job says about itself: why it failed, and whom it waits for.
#include <fmt/core.h>

#include "common/controller/job.h"

namespace weir {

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
    case Departure::kFailed:
      return {leave.cause, done, leave.text};
    case Departure::kFinished:
      break;
  }
  return {Cause::kPeerLeft, done, fmt::format("{} left the job before collective {}", who, done)};
}

std::string Job::explain_timeout(uint64_t collective) const {
  if (!is_running()) {
    return fmt::format("joining job '{}': {} never joined", name_, describe(absent_ranks()));
  }
  const Holdup holdup = holdup_of(collective);
  if (holdup.ranks.empty()) return fmt::format("in collective {}, which was under way", collective);
  return fmt::format("in collective {}: {} {}", collective, describe(holdup.ranks),
                     holdup.have_called ? "called it but did not keep up" : "never called it");
}

Holdup Job::holdup_of(uint64_t collective) const {
  if (const Aggregator* const running = aggregator()) {
    const auto number = static_cast<int64_t>(std::min<uint64_t>(collective, INT64_MAX));
    return running->holdup(CollectiveNumber(number));
  }
  const bool is_about_it = report_.have_called == (collective < report_.collectives_agreed);
  return is_about_it ? Holdup{report_.waiting_for, report_.have_called} : Holdup{};
}

std::string Job::describe(const Ranks& ranks) const {
  const control::Join* const only = ranks.size() == 1 ? holder_of(ranks.front()) : nullptr;
  return describe_ranks(ranks) + (only != nullptr ? fmt::format(" (on {})", only->host) : "");
}

Ranks Job::absent_ranks() const {
  Ranks ranks;
  for (Rank rank = 0; rank < ranks_; ++rank) {
    if (!members_.contains(rank) || (plan_ && !members_.at(rank).has_accepted))
      ranks.push_back(rank);
  }
  return ranks;
}

JobStatus Job::status() const {
  JobStatus status{.name = name_,
                   .tenant = tenant_,
                   .state = is_running() ? "running" : "joining",
                   .ranks = ranks_,
                   .plan = plan_,
                   .collectives = static_cast<int64_t>(report_.collectives_agreed),
                   .waiting_for = is_running() ? report_.waiting_for : absent_ranks()};
  for (const auto& [rank, member] : members_) {
    status.hosts[rank] = member.join.host;
    if (plan_ && roster_[rank].is_root) status.roots.push_back(member.join.host);
  }
  if (const Aggregator* const running = aggregator()) {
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
