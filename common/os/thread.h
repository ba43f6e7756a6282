// Threads that leave signals to the process's other threads.
#pragma once

#include <csignal>
#include <thread>

namespace weir {

template <class Body>
std::thread start_deaf_thread(Body body) {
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

}  // namespace weir
