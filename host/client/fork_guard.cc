#include "host/client/fork_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace weir {
namespace {

struct ForkGuard {
  ForkGuard() {
    ::pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().enter_child(); });
  }

  // Never destroyed: communicators may outlive static destructors.
  static ForkGuard& instance() {
    static ForkGuard& guard = *new ForkGuard;
    return guard;
  }

  void enter_child() {
    for (const int fd : close_in_child) ::close(fd);
    close_in_child.clear();
    ++generation;
    mutex.unlock();
  }

  std::mutex mutex;
  std::vector<int> close_in_child;
  std::atomic<uint64_t> generation = 0;
};

Socket open_and_register(const std::function<Socket()>& open) {
  const std::lock_guard lock(ForkGuard::instance().mutex);
  Socket socket = open();
  ForkGuard::instance().close_in_child.push_back(socket.fd());
  return socket;
}

}  // namespace

UnsharedSocket::UnsharedSocket(const std::function<Socket()>& open)
    : Socket(open_and_register(open)) {}

UnsharedSocket::~UnsharedSocket() {
  const std::lock_guard lock(ForkGuard::instance().mutex);
  std::erase(ForkGuard::instance().close_in_child, fd());
}

uint64_t fork_generation() {
  return ForkGuard::instance().generation.load(std::memory_order_relaxed);
}

}  // namespace weir
