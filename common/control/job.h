// One run of a job, as the controller sees it: its ranks gather, accept a plan, run, perhaps accept
// others, and leave. A later run under the same name is another Job, with another epoch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/control/deployment.h"
#include "common/control/idleness.h"
#include "common/control/job_status.h"

namespace weir {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, and fields go by topic
class Job {
 public:
  // If `first` has started, the job is taken over from another controller.
  Job(const control::Join& first, TenantId tenant, std::string controller, const Nodes& nodes);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Whether a rank that joins under this job's name belongs to this run of it.
  bool is_open_to(const control::Join& join) const;
  const control::Join* holder_of(Rank rank) const;
  unsigned silence_of(Rank rank) const { return members_.at(rank).silent_heartbeats; }

  void add(const control::Join& join, Token token, const Route& route);
  // False if the job has gone too far for that.
  bool remove(Rank rank);

  bool has_started() const { return has_started_; }
  // It has all its ranks, and has not failed.
  bool can_be_planned() const { return !failure_ && members_.size() == ranks_; }
  bool needs_plan() const;
  bool is_stranded() const { return has_started_ && needs_plan(); }
  // Only a failure changes its plan.
  bool is_pinned() const { return heartbeats_pinned_ > 0 || failure_; }
  // It holds no slots, and wants none.
  bool is_parked() const { return deployment_ && plan_.is_parked() && !needs_plan(); }
  bool is_waking() const { return is_waking_; }
  bool holds_slots() const { return deployment_ && !plan_.is_parked(); }
  // It keeps its plan, and so its slots, until it ends.
  bool stays_for_good() const { return deployment_ && !plan_.may_change && !needs_plan(); }
  bool should_park(Pressure pressure) const;
  Pressure pressure() const;
  Deployment::Fault fault() const;
  const std::string& tenant() const { return tenant_; }
  TenantId tenant_id() const { return tenant_id_; }
  uint16_t ranks() const { return ranks_; }
  // As its ranks ask. It must have one.
  Aggregators aggregators() const { return members_.begin()->second.join.aggregators; }
  const Plan* plan() const { return deployment_ ? &plan_ : nullptr; }
  uint32_t highest_epoch_seen() const;

  // It has no hosts if one of them is not in the fabric file.
  Demand demand() const;
  // All ranks, with those as roots whose hosts have slots.
  Roster candidates() const;
  // Takes the present plan's vertices away from their nodes.
  void withdraw();
  // Withdraws the present plan, installs this one, and then offers it.
  void adopt(const Plan& plan, Layout layout);

  // Takes a member's message, and answers it.
  void receive(Rank rank, const Control& message);
  void receive(const control::Installed& answer, Ipv4 from);

  void fail(Failure failure);

  // Once per heartbeat interval.
  void tick();
  bool is_over() const { return present_ == 0; }
  bool can_be_forgotten() const;

  // Whether it has gone on under another controller, going by the message or a long silence.
  bool was_lost_sight_of(Rank caller, const Control& message) const;
  void forget();

  // After a switch has refused it, it stays where it is until stale leases have run out.
  void note_refusal() { heartbeats_pinned_ = kLeaseHeartbeats + 1; }
  // Withdraws its plan, to try again at the next tick. False if it has waited for long enough.
  bool wait_for_room();
  // Other jobs are making room, so its wait starts again.
  void extend_wait() {
    if (heartbeats_without_room_) heartbeats_without_room_ = 0;
  }

  JobStatus status() const;

  // Set while the planner works on it, which does not count as a stall.
  std::optional<size_t> place_in_round;

 private:
  struct Member {
    control::Join join;
    Token token{};
    Route route;
    unsigned silent_heartbeats = 0;
    std::optional<uint64_t> round_at_timeout;
    bool has_accepted = false;
    bool has_left = false;
  };

  // Who holds a job up.
  struct Holdup {
    Ranks ranks;
    bool have_called = false;  // if so, it is their data that is missing
  };

  void compare_settings(const control::Join& join, const control::Join& other);
  void take_join(Member& member, const control::Join& join);
  void take_activity(Member& member, const control::Activity& activity);
  bool has_outgrown_plan() const {
    return (plan_.is_parked() && is_waking_) || (plan_.is_deep && needs_order_);
  }
  bool has_had_plan() const { return plan_.ranks > 0; }
  void accept(Member& member, const control::Accept& acceptance);
  void take_leave(Member& member, const control::Leave& leave);
  bool has_fresh_reports(Member& timed_out);
  void depart(Member& member, Failure failure);
  void answer(const Member& member);
  void offer(const Member& member);
  void answer_all();
  void check_silence();
  void check_progress();
  void check_agreement(bool may_wait);

  std::vector<control::Installed> reports() const;
  Failure explain(const Member& member, const control::Leave& leave) const;
  std::string explain_timeout(uint64_t collective) const;
  std::string explain_stall() const;
  Holdup holdup_of(uint64_t collective) const;
  void describe_plan(JobStatus& status) const;
  std::string describe(const Ranks& ranks) const;
  Ranks absent_ranks() const;
  bool is_running() const { return accepted_ == ranks_; }

  std::string name_;
  std::string tenant_;
  TenantId tenant_id_;
  uint16_t ranks_;
  std::string controller_;
  const Nodes& nodes_;
  bool has_started_;
  Epoch origin_;

  std::map<Rank, Member> members_;
  size_t present_ = 0;
  Ranks departed_;
  std::optional<Failure> failure_;
  unsigned heartbeats_since_end_ = 0;
  unsigned heartbeats_pinned_ = 0;
  std::optional<unsigned> heartbeats_without_room_;
  Idleness idleness_{ranks_};
  bool is_waking_ = false;          // a rank has called since it was parked, and no lane runs yet
  bool needs_order_ = false;        // it has used reproducible mode
  bool agent_lacked_room_ = false;  // an agent has had no room for its stages

  // Of the latest plan.
  Plan plan_;
  Roster roster_;
  uint32_t plan_hash_ = 0;
  std::optional<Deployment> deployment_;
  size_t accepted_ = 0;
  bool is_overtaken_ = false;  // a rank has accepted a later one, from another controller
  control::Report report_;     // the latest, if lane 0 ends in an agent
  uint64_t reports_ = 0;
  unsigned heartbeats_stalled_ = 0;
  bool dispute_has_waited_ = false;
};

}  // namespace weir
