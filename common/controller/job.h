// One run of a job, as the controller sees it: its ranks gather, accept a plan, run, and leave.
// A later run under the same name is another Job, with another epoch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/controller/data_plane.h"
#include "common/wire/control.h"

namespace weir {

struct JobStatus {
  std::string name;
  std::string tenant;
  std::string state;
  uint16_t ranks = 0;
  std::map<Rank, std::string> hosts;
  std::optional<Plan> plan;
  std::vector<std::string> roots;  // the hosts that aggregate
  int64_t collectives = 0;
  int64_t chunks_granted = 0;
  std::vector<Rank> waiting_for;
  std::string error;
};

class Job {
 public:
  Job(const control::Join& first, std::string controller, Ports& ports);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // Whether a rank that joins under this job's name belongs to this run of it.
  bool is_open_to(const control::Join& join) const;
  const control::Join* holder_of(Rank rank) const;
  unsigned silence_of(Rank rank) const { return members_.at(rank).silent_heartbeats; }

  void add(const control::Join& join, Token token, const Route& route);
  bool needs_plan() const { return !failure_ && !plan_ && members_.size() == ranks_; }

  // All ranks, with those as roots whose hosts have slots.
  Roster candidates() const;
  void offer(const Plan& plan, Roster roster);
  // False if the switch's pool has no room.
  bool offer_in(DataPlane& data_plane, const Plan& plan);

  // Takes a member's message, and answers it.
  void receive(Rank rank, const Control& message);

  void fail(Failure failure);

  // Once per heartbeat interval.
  void tick();
  bool is_over() const { return present_ == 0; }
  bool can_be_forgotten() const;

  JobStatus status() const;

 private:
  struct Member {
    control::Join join;
    Token token{};
    Route route;
    QueuePair queue_pair{};
    unsigned silent_heartbeats = 0;
    std::optional<uint64_t> reports_at_timeout;
    bool has_accepted = false;
    bool has_left = false;
  };

  void accept(Member& member, uint32_t plan_hash);
  void take_leave(Member& member, const control::Leave& leave);
  bool has_fresh_report(Member& timed_out) const;
  void depart(Member& member, Failure failure);
  void answer(const Member& member);
  void answer_all();
  void check_acceptance();
  void check_agreement();

  Failure explain(const Member& member, const control::Leave& leave) const;
  std::string explain_timeout(uint64_t collective) const;
  Holdup holdup_of(uint64_t collective) const;
  std::string describe(const Ranks& ranks) const;
  Ranks absent_ranks() const;
  bool is_running() const { return accepted_ == ranks_; }
  const Aggregator* aggregator() const {
    return data_plane_ != nullptr ? data_plane_->find(epoch_) : nullptr;
  }

  std::string name_;
  std::string tenant_;
  uint16_t ranks_;
  std::string controller_;
  Ports& ports_;

  std::map<Rank, Member> members_;
  size_t present_ = 0;
  size_t accepted_ = 0;
  std::optional<Plan> plan_;
  Epoch epoch_;
  Roster roster_;
  uint32_t plan_hash_ = 0;
  DataPlane* data_plane_ = nullptr;  // null unless the plan is in the switch
  control::Report report_;           // the latest, if it is not
  uint64_t reports_ = 0;
  Ranks departed_;
  std::optional<Failure> failure_;
  unsigned heartbeats_since_offer_ = 0;
  unsigned heartbeats_since_end_ = 0;
  bool dispute_has_waited_ = false;
};

}  // namespace weir
