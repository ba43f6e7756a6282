// The agent's clients, served on the packet thread between bursts.
#pragma once

#include <list>

#include "common/dpdk/packet_loop.h"
#include "host/agent/session.h"

namespace weir {

class Clients final : public Service {
 public:
  Clients(const Path& socket, const Access& access, HostEngine& core, Poller& poller);

  bool poll(Time now) override;
  void set_asleep(bool asleep) override;

  const std::list<Session>& sessions() const { return sessions_; }

 private:
  void accept();
  void welcome(Socket socket);

  Listener listener_;
  const Access& access_;
  Allowance allowance_{kMostForAgent, "one agent"};
  std::map<uid_t, UserLimits> users_;
  HostEngine& core_;
  Poller& poller_;
  std::list<Session> sessions_;
};

}  // namespace weir
