// Rendezvous: sorts joining ranks into jobs, and gives each complete job an epoch and a plan.
// It is driven by messages and time alone, and all its state is soft. It runs in the first switch,
// or in the first host's agent where there is no switch.
#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>

#include "common/controller/job.h"
#include "common/controller/planner.h"

namespace weir {

class Controller {
 public:
  // `data_plane` is null in an agent.
  Controller(ControllerConfig config, DataPlane* data_plane, Ports& ports)
      : config_(std::move(config)), data_plane_(data_plane), ports_(ports) {}

  // Takes a message that `is_for_controller`.
  void receive(const Control& message, const Route& reply_route, Time now);

  // Returns the next deadline.
  Time tick(Time now);

  std::vector<JobStatus> status() const;

 private:
  using MemberKey = std::pair<Ipv4, Token>;
  using JobKey = std::pair<std::string, std::string>;  // tenant and name

  struct Place {
    Job* job;
    Rank rank;
  };

  void welcome(const Control& message, const Route& route);
  Job* job_for(const control::Join& join);
  void contest(const Job& job, const Control& message, const Route& route);
  void plan(Job& job, const control::Join& last);
  void forget_old_jobs();

  ControllerConfig config_;
  DataPlane* data_plane_;
  Ports& ports_;
  std::list<Job> jobs_;
  std::map<JobKey, Job*> latest_;
  std::map<MemberKey, Place> seats_;
  // Newcomers for a rank that is taken, and how many heartbeats they have waited.
  std::map<MemberKey, unsigned> contenders_;
  uint32_t highest_epoch_ = 0;
  Time next_tick_ = kNever;
};

}  // namespace weir
