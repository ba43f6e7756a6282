// What a job says about itself: why it failed, and whom it waits for.
#include <fmt/core.h>

#include "common/control/job.h"
#include "common/fabric/cut_off.h"

namespace weir {

Failure Job::explain(const Member& member, const control::Leave& leave) const {
  const Ranks leaver{member.join.rank};
  const std::string who = describe(leaver);
  const uint64_t done = leave.collectives_done;
  switch (leave.departure) {
    case Departure::kAborted:
      return {Cause::kAborted, done, fmt::format("{} aborted the job", who), leaver};
    case Departure::kDied:
      return {Cause::kPeerDied, done, fmt::format("{} died or exited without closing", who),
              leaver};
    case Departure::kTimedOut:
      return explain_timeout(member, leave);
    case Departure::kFailed:
      return {leave.cause, done, leave.text, leave.blamed};
    case Departure::kFinished:
      break;
  }
  return {Cause::kPeerLeft, done, fmt::format("{} left the job before collective {}", who, done),
          leaver};
}

// The ranks of a dead host fall silent up to a heartbeat apart, and all of them are to blame.
Failure Job::explain_silence(const Member& member) const {
  const auto is_lost_too = [&](Rank rank) {
    const auto other = members_.find(rank);
    return other != members_.end() && !other->second.has_left &&
           other->second.silent_heartbeats + 2 >= nodes_.most_silent_heartbeats();
  };
  return {Cause::kPeerDied, 0,
          fmt::format("{} is lost: {} has heard nothing from the agent on {} for {:g} s{}",
                      describe({member.join.rank}), controller_, member.join.host,
                      to_seconds(nodes_.liveness),
                      explain_unreachable(nodes_.topology, nodes_.self, member.route.remote.ip)),
          ranks_where(ranks_, is_lost_too)};
}

Failure Job::explain_timeout(const Member& member, const control::Leave& leave) const {
  const auto failure = [&](const std::string& when, Ranks blamed = {}) {
    return Failure{Cause::kTimeout, leave.collectives_done,
                   fmt::format("{} timed out {}", describe({member.join.rank}), when),
                   std::move(blamed)};
  };
  if (timers_.without_room) return failure(fmt::format("while job '{}' waited for slots", name_));
  if (!has_started()) {
    const Ranks absent = absent_ranks();
    return failure(fmt::format("joining job '{}': {} never joined", name_, describe(absent)),
                   absent);
  }
  const std::string where = fmt::format("in collective {}", leave.late_collective);
  if (!is_running()) return failure(where + ", during a change of plan");
  const Holdup holdup = holdup_of(leave.late_collective);
  if (holdup.ranks.empty()) return failure(where + ", which was under way");
  return failure(
      fmt::format("{}: {} {}", where, describe(holdup.ranks),
                  holdup.have_called ? "called it but did not keep up" : "never called it"),
      holdup.ranks);
}

// Offers are padded to a full payload. So a rank whose Joins arrive, but which never accepts, is
// behind a path with too small an MTU.
std::string Job::explain_stall() const {
  const auto lost = !deployment_                 ? std::nullopt
                    : deployment_->silent_node() ? deployment_->silent_node()
                                                 : deployment_->unreachable_switch();
  if (lost) {
    const Topology& topology = nodes_.topology;
    const std::string node =
        (topology.is_switch(*lost) ? "switch " : "host ") + topology.name_of(*lost);
    const auto refusal = nodes_.rx_auth.refusal_by(topology.address_of(*lost).ip, tenant_id_);
    if (refusal) return weir::explain(*refusal, node, controller_, tenant_);
    return fmt::format("{} does not answer {}; check that it is running", node, controller_);
  }
  if (members_.size() < ranks_) {
    return fmt::format("{} has taken over job '{}', but cannot be reached by {}", controller_,
                       name_, describe(absent_ranks()));
  }
  if (!deployment_ || !deployment_->is_installed() || absent_ranks().empty()) {
    return fmt::format("{} finds no path that joins all the hosts of job '{}'", controller_, name_);
  }
  return fmt::format(
      "small frames pass between {} and {}, but those with {} bytes of payload do "
      "not: the path's MTU is below the fabric's {}; lower `mtu` or fix the path",
      describe({absent_ranks().front()}), controller_, plan_.payload_bytes,
      members_.at(0).join.mtu);
}

std::vector<control::Installed> Job::reports() const {
  if (!deployment_ || !is_running()) return {};
  std::vector<control::Installed> reports = deployment_->reports();
  if (reports.empty() && !plan_.stays_on_one_host()) reports.push_back({.report = report_});
  for (const auto& [rank, host] : host_reports_) {
    if (host.report) reports.push_back({.report = *host.report});
  }
  return reports;
}

// Each aggregator knows only the ranks that send to it, and each host's stage only the ranks of
// that host.
Job::Holdup Job::holdup_of(uint64_t collective) const {
  Holdup uncalled;
  Holdup laggards{.have_called = true};
  for (const control::Installed& vertex : reports()) {
    const control::Report& report = vertex.report;
    if (vertex.first_lane == 0 && report.collectives_agreed <= collective)
      add_ranks(uncalled.ranks, report.uncalled);
    add_ranks(laggards.ranks, report.laggards);
  }
  return uncalled.ranks.empty() ? laggards : uncalled;
}

std::string Job::describe(const Ranks& ranks) const {
  const control::Join* const only = ranks.size() == 1 ? holder_of(ranks.front()) : nullptr;
  return describe_ranks(ranks) + (only != nullptr ? fmt::format(" (on {})", only->host) : "");
}

Ranks Job::absent_ranks() const {
  return ranks_where(ranks_, [&](Rank rank) {
    return !members_.contains(rank) || (deployment_ && !members_.at(rank).has_accepted);
  });
}

void Job::describe_plan(JobStatus& status) const {
  status.plan = plan_;
  const Layout& layout = deployment_->layout();
  for (const Rank root : layout.agent_roots)
    status.roots.push_back(members_.at(senders_[root].front()).join.host);
  if (plan_.stays_on_one_host()) status.roots.push_back(members_.at(0).join.host);
  for (const Tree& tree : layout.trees) {
    TreeStatus& shown = status.trees.emplace_back(TreeStatus{tree.lanes});
    for (const Tree::Vertex& vertex : tree.vertices) {
      if (nodes_.topology.is_switch(vertex.node))
        shown.switches.push_back(nodes_.topology.name_of(vertex.node));
    }
    const std::string& root = nodes_.topology.name_of(tree.vertices[0].node);
    if (shown.switches.empty() && std::ranges::count(status.roots, root) == 0)
      status.roots.push_back(root);
  }
  const std::vector<control::Installed> vertices = reports();
  if (vertices.empty()) return;
  const uint64_t agreed = vertices.front().report.collectives_agreed;
  bool is_pending = false;
  for (const control::Installed& vertex : vertices) {
    status.chunks_granted += vertex.report.chunks_granted;
    is_pending |= vertex.first_lane == 0 && vertex.report.is_pending;
  }
  status.collectives = static_cast<int64_t>(agreed);
  if (is_pending || agreed > 0)
    status.waiting_for = holdup_of(is_pending ? agreed : agreed - 1).ranks;
}

JobStatus Job::status() const {
  JobStatus status{.name = name_,
                   .tenant = tenant_,
                   .state = stays_parked() && !plan_.stays_on_one_host() ? "parked"
                            : is_running()                               ? "running"
                            : has_started()                              ? "replanning"
                                                                         : "joining",
                   .ranks = ranks_,
                   .waiting_for = absent_ranks()};
  for (const auto& [rank, member] : members_) status.hosts[rank] = member.join.host;
  if (deployment_) describe_plan(status);
  if (failure_) {
    status.state = "ending";
    status.error = failure_->text;
  }
  return status;
}

}  // namespace weir
