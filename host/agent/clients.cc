#include "host/agent/clients.h"

#include "common/os/clock.h"
#include "common/os/disposer.h"

namespace weir {
namespace {

// Bounds the accepts or requests of one poll, so that a client cannot starve the packet loop.
constexpr unsigned kRequestsAtOnce = 16;

}  // namespace

Clients::Clients(const Path& socket, const Access& access, HostEngine& engine, Poller& poller)
    : listener_(socket), access_(access), engine_(engine), poller_(poller) {
  if (access.has_rules()) listener_.open_to_all();
  poller_.watch(listener_.fd(), [this] { accept(); });
}

void Clients::accept() {
  for (unsigned count = 0; count < kRequestsAtOnce; ++count) {
    auto socket = listener_.accept();
    if (!socket) return;
    admit(std::move(*socket));
  }
  poller_.rearm(listener_.fd());
}

void Clients::admit(Socket socket) {
  std::optional<Session::Caller> caller;
  try {
    const Credentials peer = socket.peer();
    if (!access_.allows_any(peer))
      throw Error("user {} may act as no tenant; add the user to a tenant's `users` or `groups`",
                  peer.user);
    UserLimits& limits = users_.try_emplace(peer.user, &allowance_).first->second;
    caller.emplace(Session::Caller{peer, limits, limits.allowance.take({.clients = 1})});
  } catch (const Error& error) {
    socket.send(error.what());
    socket.shut_down();
    return dispose_in_background(std::move(socket));
  }
  Session& session =
      sessions_.emplace_back(std::move(socket), std::move(*caller), access_, engine_);
  poller_.watch(session.fd(), [this, &session] {
    if (session.read_socket(kRequestsAtOnce, monotonic_now())) poller_.rearm(session.fd());
  });
}

bool Clients::poll(Time now) {
  bool worked = false;
  sessions_.remove_if([&](Session& session) {
    worked |= session.poll(now);
    if (!session.has_ended()) return false;
    poller_.forget(session.fd());
    // An accept may have failed for lack of descriptors, and one is now free.
    poller_.rearm(listener_.fd());
    return true;
  });
  return worked;
}

void Clients::set_asleep(bool asleep) {
  for (Session& session : sessions_) session.set_asleep(asleep);
}

}  // namespace weir
