// Signals as a file descriptor.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "common/os/descriptor.h"

namespace weir {

class Signals {
 public:
  // Blocks the signals permanently. Construct it before starting threads, so that all inherit the
  // mask.
  Signals(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    fd_ =
        Descriptor::from(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals");
  }

  std::optional<int> take() const {
    signalfd_siginfo info{};
    if (::read(fd_.get(), &info, sizeof info) != sizeof info) return {};
    return static_cast<int>(info.ssi_signo);
  }

  int fd() const { return fd_.get(); }

 private:
  Descriptor fd_;
};

}  // namespace weir
