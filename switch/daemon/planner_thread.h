// Runs the planner on a thread of its own, so that packets and hellos keep flowing while it works.
// The main core calls every method. A new request cancels the one in progress.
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
  // Each `take_answer` logs in `choices` whether an answer was ready, for `weir replay`.
  PlannerThread(const Fabric& fabric, ChoiceLog& choices);
  PlannerThread(const PlannerThread&) = delete;
  PlannerThread& operator=(const PlannerThread&) = delete;
  ~PlannerThread() override;

  // An eventfd that is written once for each answer.
  int fd() const { return answer_event_.get(); }

  void start(PlanRequest request) override;
  std::optional<Layouts> take_answer() override;

 private:
  void work();

  const Fabric& fabric_;
  ChoiceLog& choices_;
  Descriptor answer_event_;

  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::optional<PlanRequest> request_;
  std::optional<Layouts> answer_;

  // Written under the mutex, and polled without it.
  std::atomic<bool> is_signalled_ = false;  // a new request or, without one, shutdown
  std::atomic<bool> has_answer_ = false;

  std::thread thread_;
};

}  // namespace weir
