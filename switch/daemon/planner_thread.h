// The planner on a thread of its own, so that packets and hellos flow while it works.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/os/descriptor.h"
#include "common/wire/choices.h"
#include "switch/planner/planner.h"

namespace weir {

class PlannerThread final : public Planner {
 public:
  // It notes in `choices` whether each answer was ready.
  PlannerThread(const Fabric& fabric, ChoiceLog& choices);
  PlannerThread(const PlannerThread&) = delete;
  PlannerThread& operator=(const PlannerThread&) = delete;
  ~PlannerThread() override;

  // It has a new event for each answer.
  int fd() const { return bell_.get(); }

  void start(PlanRequest request) override;
  std::optional<Layouts> take_answer() override;

 private:
  void work();

  const Fabric& fabric_;
  ChoiceLog& choices_;
  Descriptor bell_;

  std::mutex mutex_;
  std::condition_variable called_;
  std::optional<PlanRequest> request_;
  std::optional<Layouts> answer_;

  // Written under the mutex, and polled without it.
  std::atomic<bool> is_called_ = false;  // for a new request or, if there is none, to end
  std::atomic<bool> has_answer_ = false;

  std::thread thread_;
};

}  // namespace weir
