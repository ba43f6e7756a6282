// Starts background threads with all signals blocked, so that the process's own threads get them.
#pragma once

#include <csignal>
#include <thread>

namespace weir {

// The process's CPU affinity at start-up, before any thread was pinned.
inline const cpu_set_t kProcessCpus = [] {
  cpu_set_t cpus{};
  ::sched_getaffinity(0, sizeof cpus, &cpus);
  return cpus;
}();

template <class Body>
std::thread start_thread_with_signals_blocked(Body body) {
  struct BlockAll {
    BlockAll() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockAll() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  return std::thread(std::move(body));
}

// For use from a pinned packet core: the new thread does not inherit that core's affinity.
template <class Body>
std::thread start_unpinned_thread(Body body) {
  return start_thread_with_signals_blocked([body = std::move(body)]() mutable {
    ::sched_setaffinity(0, sizeof kProcessCpus, &kProcessCpus);
    body();
  });
}

}  // namespace weir
