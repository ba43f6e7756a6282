#include "common/os/poller.h"

#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <span>

#include "common/os/clock.h"

namespace weir {
namespace {

using Events = std::array<epoll_event, 64>;

int wait_for(const Descriptor& epoll, Events& events, Duration timeout) {
  if (timeout > Duration::zero()) {
    // epoll_wait's own timeout is in milliseconds, far coarser than the transport's timers.
    pollfd wanted{.fd = epoll.get(), .events = POLLIN};
    const timespec limit = to_timespec(timeout);
    if (::ppoll(&wanted, 1, &limit, nullptr) <= 0) return 0;
  }
  return ::epoll_wait(epoll.get(), events.data(), static_cast<int>(events.size()), 0);
}

}  // namespace

Poller::Poller() : epoll_(Descriptor::from(::epoll_create1(EPOLL_CLOEXEC), "cannot open epoll")) {}

void Poller::watch(int fd, std::function<void()> handler) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    throw_system_error("cannot watch a descriptor");
  }
  handlers_[fd] = std::move(handler);
}

void Poller::rearm(int fd) {
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, fd, &event);
}

void Poller::forget(int fd) {
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  handlers_.erase(fd);
}

void Poller::await(Duration timeout) const {
  Events events;
  wait_for(epoll_, events, timeout);
}

bool Poller::dispatch(Duration timeout) {
  Events events;
  const int count = wait_for(epoll_, events, timeout);
  for (const epoll_event& event :
       std::span(events).first(count > 0 ? static_cast<size_t>(count) : 0)) {
    const auto found = handlers_.find(event.data.fd);
    if (found == handlers_.end() || !found->second) continue;
    // Copied, because the handler may call `forget` on its own descriptor.
    const std::function<void()> handler = found->second;
    handler();
  }
  return count > 0;
}

}  // namespace weir
