// The controller groups joining ranks into jobs (the rendezvous), and gives each complete job an
// epoch and a plan. It runs on the main core of the first reachable switch, or of the first host's
// agent if there is no switch. Only messages and time drive it, and all its state is soft.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "common/control/admission.h"
#include "common/control/planning.h"

namespace weir {

class Controller {
 public:
  // The fabric must outlive it.
  Controller(const Fabric& fabric, const Node& self, const Nodes& nodes, Planner* planner = nullptr)
      : fabric_(fabric),
        title_(fabric.title_of(self)),
        nodes_(nodes),
        planning_(fabric, nodes_, jobs_, planner) {}
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;

  // Takes a message that `is_for_controller`.
  void receive(const Control& message, const Route& reply_route, Time now);

  // Returns the next deadline.
  Time tick(Time now);

  std::vector<JobStatus> status() const;

 private:
  using MemberKey = std::tuple<TenantId, Ipv4, Token>;
  // The tenant, the name and, for a job that started under another controller, its first epoch.
  using JobKey = std::tuple<std::string, std::string, Epoch>;

  struct Place {
    Job* job;
    Rank rank;
  };

  void welcome(const Control& message, const Route& route, Time now);
  JobKey key_of(const control::Join& join) const;
  // Null if the rank is the first of its run.
  Job* job_for(const control::Join& join) const;
  void contest(const Job& job, const Control& message, const Route& route);
  void pass_on(Job& job, const std::function<void()>& event);
  bool belongs_elsewhere(const Place& place, const Control& message);
  void forget_old_jobs();

  const Fabric& fabric_;
  std::string title_;
  Nodes nodes_;
  std::list<Job> jobs_;
  Planning planning_;
  Admission admission_;
  std::map<JobKey, Job*> latest_;
  std::map<MemberKey, Place> members_;
  std::map<std::pair<TenantId, Token>, Job*> by_token_;  // rank 0's, by which switches know the job
  // Newcomers for a rank that is taken, and how many heartbeats they have waited.
  std::map<MemberKey, unsigned> contenders_;
  uint64_t topology_version_ = 0;
  bool needs_review_ = false;
  Time next_tick_ = kNever;
};

}  // namespace weir
