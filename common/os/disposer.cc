#include "common/os/disposer.h"

#include <unistd.h>

#include <ctime>

#include "common/os/thread.h"

namespace weir {
namespace {

thread_local bool is_disposing = false;

// Sends the calling thread SIGURG every 10 ms. A signal interrupts a close() that is blocked by
// SO_LINGER, so disposer threads do not pile up.
class PeriodicSignal {
 public:
  PeriodicSignal() {
    constexpr timespec kPeriod{0, 10'000'000};
    struct sigaction action{};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    ::sigaction(SIGURG, &action, nullptr);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGURG);
    ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGURG;
    event._sigev_un._tid = ::gettid();
    has_timer_ = ::timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    const itimerspec setting{kPeriod, kPeriod};
    if (has_timer_) ::timer_settime(timer_, 0, &setting, nullptr);
  }
  PeriodicSignal(const PeriodicSignal&) = delete;
  PeriodicSignal& operator=(const PeriodicSignal&) = delete;
  ~PeriodicSignal() {
    if (has_timer_) ::timer_delete(timer_);
  }

 private:
  timer_t timer_{};
  bool has_timer_ = false;
};

}  // namespace

void dispose_of(std::shared_ptr<void> object) noexcept {
  if (is_disposing) return;
  try {
    start_unpinned_thread([held = std::move(object)]() mutable {
      is_disposing = true;
      const PeriodicSignal periodic_signal;
      held.reset();
    }).detach();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has been destroyed here
  }
}

}  // namespace weir
