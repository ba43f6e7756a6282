#include "host/client/fork_guard.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

namespace weir {
namespace {

struct Guard {
  Guard() {
    ::pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().enter_child(); });
  }

  // Never destroyed: communicators may outlive static destructors.
  static Guard& instance() {
    static Guard& guard = *new Guard;
    return guard;
  }

  void enter_child() {
    for (const int fd : withheld) ::close(fd);
    withheld.clear();
    ++generation;
    mutex.unlock();
  }

  std::mutex mutex;
  std::vector<int> withheld;
  std::atomic<uint64_t> generation = 0;
};

Socket open_withheld(const std::function<Socket()>& open) {
  const std::lock_guard lock(Guard::instance().mutex);
  Socket socket = open();
  Guard::instance().withheld.push_back(socket.fd());
  return socket;
}

}  // namespace

UnsharedSocket::UnsharedSocket(const std::function<Socket()>& open) : Socket(open_withheld(open)) {}

UnsharedSocket::~UnsharedSocket() {
  const std::lock_guard lock(Guard::instance().mutex);
  std::erase(Guard::instance().withheld, fd());
}

uint64_t fork_generation() { return Guard::instance().generation.load(std::memory_order_relaxed); }

}  // namespace weir
