// Rendezvous: sorts joining ranks into jobs, and gives each complete job an epoch and a plan.
// It is driven by messages and time alone, and all its state is soft.
#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>

#include "switch/controller/job.h"

namespace weir {

struct ControllerConfig {
  std::string name;
  uint16_t id = 0;
  uint16_t mtu = 0;
  uint16_t lanes = 1;
  uint16_t window_chunks = 1;
  uint64_t pool_bytes = 0;
};

class Controller {
 public:
  Controller(ControllerConfig config, DataPlane& data_plane, Ports& ports)
      : config_(std::move(config)), data_plane_(data_plane), ports_(ports) {}

  void receive(const Message& message, Time now);

  // Returns the next deadline.
  Time tick(Time now);

  std::vector<JobStatus> status() const;

 private:
  using MemberKey = std::pair<Ipv4, Token>;
  using JobKey = std::pair<std::string, std::string>;  // tenant and name

  struct Seat {
    Job* job;
    Rank rank;
  };

  void welcome(const Control& message, const Route& route);
  Job* job_for(const control::Join& join);
  void contest(const Job& job, const Control& message, const Route& route);
  void plan(Job& job, uint16_t ranks);
  void forget_old_jobs();

  ControllerConfig config_;
  DataPlane& data_plane_;
  Ports& ports_;
  std::list<Job> jobs_;
  std::map<JobKey, Job*> latest_;
  std::map<MemberKey, Seat> seats_;
  // Newcomers for a rank that is taken, and how many heartbeats they have waited.
  std::map<MemberKey, unsigned> contenders_;
  uint32_t highest_epoch_ = 0;
  Time next_tick_ = kNever;
};

}  // namespace weir
