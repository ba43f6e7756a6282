// One run of a job, as the controller sees it: its ranks gather, accept a plan, run, perhaps accept
// other plans, and leave. A later run under the same name is another Job, with another epoch.
// The controller's thread owns it. docs/architecture.md has the state diagram.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/control/ballot.h"
#include "common/control/deployment.h"
#include "common/control/idleness.h"
#include "common/control/job_status.h"

namespace weir {

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there are few, and fields go by topic
class Job {
 public:
  // If `first` says that the job has started, it is taken over from another controller.
  Job(const control::Join& first, TenantId tenant, std::string controller, const Nodes& nodes);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // Whether a rank that joins under this job's name belongs to this run of it.
  bool is_open_to(const control::Join& join) const;
  const control::Join* holder_of(Rank rank) const;
  unsigned silence_of(Rank rank) const { return members_.at(rank).silent_heartbeats; }

  void add(const control::Join& join, Token token, const Route& route);
  // False if the job is no longer gathering, or has failed.
  bool remove(Rank rank);

  bool has_started() const { return state_ != State::kGathering && state_ != State::kStarting; }
  // A rank has called since the job was parked, and no lane runs yet.
  bool is_waking() const { return state_ == State::kWoken || state_ == State::kResuming; }
  // Every rank has left.
  bool is_over() const { return present_ == 0; }
  bool can_be_planned() const { return !failure_ && members_.size() == ranks_; }
  bool needs_plan() const;
  // It has run before, and cannot go on until it gets a new plan.
  bool is_stranded() const { return has_started() && needs_plan(); }
  // The planner must not move it merely to improve the layout.
  bool is_pinned() const { return timers_.pinned > 0 || failure_; }
  // It holds no slots, and wants none.
  bool stays_parked() const { return deployment_ && plan_.is_parked() && !needs_plan(); }
  bool holds_slots() const { return deployment_ && !plan_.is_parked(); }
  // It keeps its plan, and so its slots, until it ends.
  bool stays_for_good() const { return deployment_ && !plan_.may_change && !needs_plan(); }
  bool should_park(Pressure pressure) const;
  // How much this job wants the slots that idle jobs hold.
  Pressure pressure() const;
  Deployment::Fault fault() const;
  const std::string& tenant() const { return tenant_; }
  TenantId tenant_id() const { return tenant_id_; }
  uint16_t ranks() const { return ranks_; }
  // What its ranks ask for. At least one must have joined.
  Aggregators aggregators() const { return members_.begin()->second.join.aggregators; }
  const Plan* plan() const { return deployment_ ? &plan_ : nullptr; }
  uint32_t highest_epoch_seen() const;

  // The demand lists no hosts if one of them is not in the fabric file.
  Demand demand() const;
  // Those that all its ranks' agents and this controller have, and that its settings allow.
  Features features() const;
  // All ranks. Those whose hosts have free slots are marked as roots.
  Roster candidates() const;
  std::vector<Ranks> senders() const { return senders_of(candidates(), features()); }
  // Uninstalls the present plan's aggregators.
  void withdraw();
  // Withdraws the present plan, installs this one, and then offers it to the ranks.
  void adopt(const Plan& plan, Layout layout);

  // Takes a rank's message, and answers it.
  void receive(Rank rank, const Control& message);
  void receive(const control::Installed& answer, Ipv4 from);

  void fail(Failure failure);

  // Once per heartbeat interval.
  void tick();
  bool can_be_forgotten() const;

  // Whether the job has gone on under another controller, so that this record of it is stale.
  bool has_moved_on(Rank caller, const Control& message) const;
  void forget();

  // A switch has refused the job's plan. Pins the job until stale leases there have run out.
  void note_refusal() { timers_.pinned = lease_heartbeats(nodes_.liveness) + 1; }
  // Gives up any slots, to try again at the next tick. False once it has waited for a whole lease.
  bool wait_for_room();
  // Other jobs are making room, so that wait starts again.
  void extend_wait() {
    if (timers_.without_room) timers_.without_room = 0;
  }

  JobStatus status() const;

  // Its index among the demands that the planner is working on. That time is no stall.
  std::optional<size_t> place_in_round;

 private:
  // A failure is no state: ranks still finish the collectives before it, under the present plan.
  enum class State : uint8_t {
    kGathering,   // ranks join
    kTakingOver,  // ranks that started under another controller join
    kStarting,    // the first plan is being installed and offered
    kRunning,     // every rank has accepted a plan with lanes
    kReplanning,  // a later plan is being installed and offered
    kParked,      // every rank has accepted a plan with no lanes
    kWoken,       // parked, but a rank has called a collective
    kResuming,    // woken, and a new plan is being installed and offered
  };
  enum class Event : uint8_t { kPlanReplaced, kAllAccepted, kCalledWhileParked };

  struct Member {
    control::Join join;
    Token token{};
    Route route;
    unsigned silent_heartbeats = 0;
    std::optional<uint64_t> round_at_timeout;  // of the aggregators' reports
    bool has_timed_out = false;
    size_t sender = 0;  // which of the plan's senders stands for it
    bool has_accepted = false;
    bool has_left = false;
  };

  // In heartbeat intervals.
  struct Timers {
    unsigned stalled = 0;
    unsigned age = 0;
    unsigned since_end = 0;                // or since the last rank stood by
    unsigned pinned = 0;                   // counts down
    std::optional<unsigned> without_room;  // set while the job waits for slots
  };

  // The latest word from a host's stage.
  struct HostReport {
    std::optional<control::Report> report;
    bool is_fresh = false;  // it came after the latest timeout
  };

  // The ranks that a collective waits for.
  struct Holdup {
    Ranks ranks;
    bool have_called = false;  // if so, it is their data that is missing
  };

  // The only place where `state_` changes.
  void transition(Event event);
  bool has_had_plan() const { return state_ != State::kGathering && state_ != State::kTakingOver; }
  // Whether every rank has accepted the latest plan.
  bool is_running() const {
    return state_ == State::kRunning || state_ == State::kParked || state_ == State::kWoken;
  }
  bool has_outgrown_plan() const {
    return (plan_.is_parked() && is_waking()) || (plan_.is_deep && needs_order_);
  }

  void compare_settings(const control::Join& join, const control::Join& other);
  void take_join(Member& member, const control::Join& join);
  void take_report(Rank rank, const control::Report& report);
  void take_activity(Member& member, const control::Activity& activity);
  void accept(Member& member, const control::Accept& acceptance);
  void take_leave(Member& member, const control::Leave& leave);
  bool has_fresh_reports(Member& timed_out);
  void depart(Member& member, Failure failure);
  void lose(Rank rank);
  bool stands_by(const Member& member) const {
    return member.has_left && !ballot_.is_lost(member.join.rank);
  }
  void take_standby(const Member& member, const control::Standby& standby);
  void tell_of_survivors(const Member& member);
  void tell_all_of_survivors();
  void answer(const Member& member);
  void offer(const Member& member);
  void answer_all();
  // Whether all ranks have been silent for so long that another controller may have served them.
  bool was_cut_off() const;
  bool is_silent(const Member& member) const;
  void check_silence();
  void check_progress();
  void check_agreement(bool may_wait);

  std::vector<control::Installed> reports() const;
  Failure explain(const Member& member, const control::Leave& leave) const;
  Failure explain_silence(const Member& member) const;
  Failure explain_timeout(const Member& member, const control::Leave& leave) const;
  std::string explain_stall() const;
  Holdup holdup_of(uint64_t collective) const;
  void describe_plan(JobStatus& status) const;
  std::string describe(const Ranks& ranks) const;
  Ranks absent_ranks() const;

  std::string name_;
  std::string tenant_;
  TenantId tenant_id_;
  uint16_t ranks_;
  std::string controller_;
  const Nodes& nodes_;
  State state_;
  Epoch origin_;  // the job's first epoch, which names this run to any controller

  std::map<Rank, Member> members_;
  size_t present_ = 0;
  Ranks departed_;
  std::optional<Failure> failure_;
  Timers timers_;
  Idleness idleness_{ranks_};
  Ballot ballot_{ranks_};

  // Constraints on later plans.
  bool needs_order_ = false;        // it has used reproducible mode, so no deep tree will do
  bool agent_lacked_room_ = false;  // an agent had no slots for a stage, so it stays flat

  // Of the latest plan.
  Plan plan_;
  Roster roster_;
  std::vector<Ranks> senders_;
  uint32_t plan_hash_ = 0;
  std::optional<Deployment> deployment_;
  size_t accepted_ = 0;
  bool is_overtaken_ = false;  // a rank has accepted a later plan, from another controller
  control::Report report_;     // the latest, if lane 0 has its root in an agent
  uint64_t reports_ = 0;
  std::map<Rank, HostReport> host_reports_;  // by the rank that reports: its host's highest
  bool dispute_has_waited_ = false;
};

}  // namespace weir
