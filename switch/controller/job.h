// One run of a job, as the controller sees it: its ranks gather, accept a plan, run, and leave.
// A later run under the same name is another Job, with another epoch.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/wire/control.h"
#include "switch/controller/data_plane.h"

namespace weir {

struct JobStatus {
  std::string name;
  std::string tenant;
  std::string state;
  uint16_t ranks = 0;
  std::map<Rank, std::string> hosts;
  std::optional<Plan> plan;
  int64_t collectives = 0;
  int64_t chunks_granted = 0;
  std::vector<Rank> waiting_for;
  std::string error;
};

class Job {
 public:
  Job(const control::Join& first, std::string switch_name, DataPlane& data_plane, Ports& ports);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // Whether a rank that joins under this job's name belongs to this run of it.
  bool is_open_to(const control::Join& join) const;
  const control::Join* holder_of(Rank rank) const;
  unsigned silence_of(Rank rank) const { return members_.at(rank).silent_heartbeats; }

  void add(const control::Join& join, Token token, const Route& route);
  bool needs_plan() const { return !failure_ && !plan_ && members_.size() == ranks_; }

  // False if the pool has no room.
  bool offer(const Plan& plan);

  // Takes a member's message, and answers it.
  void receive(Rank rank, const Control& message);

  // Of two failures, the one that reaches back further stands.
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
    bool has_accepted = false;
    bool has_left = false;
  };

  void accept(Member& member, uint32_t plan_hash);
  void depart(Member& member, Failure failure);
  void answer(const Member& member);
  void answer_all();
  void check_acceptance();
  void check_agreement();

  Failure explain(const Member& member, const control::Leave& leave) const;
  std::string explain_timeout(uint64_t collective) const;
  std::string describe(const std::vector<Rank>& ranks) const;
  std::vector<Rank> absent_ranks() const;
  const Aggregator* aggregator() const { return plan_ ? data_plane_.find(plan_->epoch) : nullptr; }

  std::string name_;
  std::string tenant_;
  uint16_t ranks_;
  std::string switch_name_;
  DataPlane& data_plane_;
  Ports& ports_;

  std::map<Rank, Member> members_;
  size_t present_ = 0;
  size_t accepted_ = 0;
  std::optional<Plan> plan_;
  std::optional<Failure> failure_;
  unsigned heartbeats_since_offer_ = 0;
  unsigned heartbeats_since_end_ = 0;
  bool dispute_has_waited_ = false;
};

}  // namespace weir
