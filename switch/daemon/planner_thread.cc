#include "switch/daemon/planner_thread.h"

#include <sys/eventfd.h>

#include "common/os/thread.h"

namespace weir {

PlannerThread::PlannerThread(const Fabric& fabric, ChoiceLog& choices)
    : fabric_(fabric),
      choices_(choices),
      answer_event_(
          Descriptor::from(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")),
      thread_(start_unpinned_thread([this] { work(); })) {}

PlannerThread::~PlannerThread() {
  {
    const std::lock_guard lock(mutex_);
    request_.reset();
    is_signalled_ = true;
  }
  wakeup_.notify_one();
  thread_.join();
}

void PlannerThread::start(PlanRequest request) {
  {
    const std::lock_guard lock(mutex_);
    request_ = std::move(request);
    has_answer_ = false;
    is_signalled_ = true;
  }
  wakeup_.notify_one();
}

std::optional<Layouts> PlannerThread::take_answer() {
  if (!choices_.note(has_answer_)) return {};
  const std::lock_guard lock(mutex_);
  has_answer_ = false;
  return std::exchange(answer_, {});
}

void PlannerThread::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wakeup_.wait(lock, [&] { return is_signalled_.load(); });
    if (!request_) return;
    const PlanRequest request = std::move(*request_);
    request_.reset();
    is_signalled_ = false;

    lock.unlock();
    Layouts layouts = lay_out_jobs(fabric_, request.topology, request.demands, request.controller,
                                   [&] { return is_signalled_.load(); });
    lock.lock();

    if (is_signalled_) continue;
    answer_ = std::move(layouts);
    has_answer_ = true;
    ::eventfd_write(answer_event_.get(), 1);
  }
}

}  // namespace weir
