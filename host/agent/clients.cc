#include "host/agent/clients.h"

namespace weir {
namespace {

constexpr size_t kMaxClients = 1024;

}  // namespace

Clients::Clients(const Path& socket, HostCore& core, Poller& poller)
    : listener_(socket), core_(core), poller_(poller) {
  poller_.watch(listener_.fd(), [this] { accept(); });
}

void Clients::accept() {
  while (auto socket = listener_.accept()) {
    if (sessions_.size() >= kMaxClients) {
      socket->send(fmt::format("it has its limit of {} communicators; close some", kMaxClients));
      continue;
    }
    Session& session = sessions_.emplace_back(std::move(*socket), core_);
    poller_.watch(session.fd(), [&session] { session.read_socket(); });
  }
}

bool Clients::poll(Time now) {
  bool worked = false;
  sessions_.remove_if([&](Session& session) {
    worked |= session.poll(now);
    if (session.has_ended()) poller_.forget(session.fd());
    return session.has_ended();
  });
  return worked;
}

void Clients::set_asleep(bool asleep) {
  for (Session& session : sessions_) session.set_asleep(asleep);
}

}  // namespace weir
