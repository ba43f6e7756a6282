#include "common/os/poller.h"

#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <span>

#include "common/os/clock.h"

namespace weir {

Poller::Poller() : epoll_(Descriptor::from(::epoll_create1(EPOLL_CLOEXEC), "cannot open epoll")) {}

void Poller::watch(int fd, std::function<void()> handler) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    throw_system_error("cannot watch a descriptor");
  }
  handlers_[fd] = std::move(handler);
}

void Poller::come_back_to(int fd) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
}

void Poller::forget(int fd) {
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  handlers_.erase(fd);
}

bool Poller::dispatch(Duration patience) {
  if (patience > Duration::zero()) {
    // epoll_wait's own timeout is in milliseconds, far coarser than the transport's timers.
    pollfd wanted{.fd = epoll_.get(), .events = POLLIN};
    const timespec timeout = to_timespec(patience);
    if (::ppoll(&wanted, 1, &timeout, nullptr) <= 0) return false;
  }
  std::array<epoll_event, 64> events;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event :
       std::span(events).first(count > 0 ? static_cast<size_t>(count) : 0)) {
    const auto found = handlers_.find(event.data.fd);
    if (found == handlers_.end() || !found->second) continue;
    // A copy, because the handler may forget itself.
    const std::function<void()> handler = found->second;
    handler();
  }
  return count > 0;
}

}  // namespace weir
