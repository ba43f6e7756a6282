// An epoll loop that calls a handler for each readable descriptor. One thread owns it.
#pragma once

#include <functional>
#include <map>

#include "common/base/time.h"
#include "common/os/descriptor.h"

namespace weir {

class Poller {
 public:
  Poller();

  // Edge-triggered: a handler must drain its descriptor. An empty handler only ends the wait.
  void watch(int fd, std::function<void()> handler);
  // Re-arms a descriptor that was not drained, so that the next dispatch calls its handler again.
  void rearm(int fd);
  void forget(int fd);

  // Returns whether any descriptor became ready within the timeout.
  bool dispatch(Duration timeout);
  // Waits without calling handlers, so another thread may `watch` or `forget` meanwhile.
  void await(Duration timeout) const;

 private:
  Descriptor epoll_;
  std::map<int, std::function<void()>> handlers_;
};

}  // namespace weir
