// Waits for file descriptors, and calls their handlers. One thread owns it.
#pragma once

#include <functional>
#include <map>

#include "common/base/time.h"
#include "common/os/descriptor.h"

namespace weir {

class Poller {
 public:
  Poller();

  // Edge-triggered: a handler must read all that there is. An empty one only ends the wait.
  void watch(int fd, std::function<void()> handler);
  // For a handler that has left something unread: it is called again at the next dispatch.
  void come_back_to(int fd);
  void forget(int fd);

  // Returns whether anything happened within the time.
  bool dispatch(Duration timeout);
  // Only waits. Another thread may change what is watched meanwhile.
  void await(Duration timeout) const;

 private:
  Descriptor epoll_;
  std::map<int, std::function<void()>> handlers_;
};

}  // namespace weir
