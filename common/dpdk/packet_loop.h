// The poll loop of both daemons, and what it does when there is nothing to do.
#pragma once

#include "common/dpdk/dpdk_ports.h"

namespace weir {

// Work that shares the packet thread. Each method returns whether it found any.
class Service {
 public:
  virtual ~Service() = default;

  virtual bool poll(Time /*now*/) { return false; }

  // While set, whoever brings work must wake the loop through the poller.
  virtual void set_asleep(bool /*asleep*/) {}
};

class PacketLoop {
 public:
  PacketLoop(DpdkPorts& ports, Core& core, Service& service, Poller& poller, Polling polling)
      : ports_(ports), core_(core), service_(service), poller_(poller), polling_(polling) {}

  // Until `stop` is set or, if it `ends_with_input`, the ports have run out.
  void run(const bool& stop, bool ends_with_input);

 private:
  bool turn(Time now);
  void dispatch(Duration patience);
  void rest(Time now);
  void sleep(Time now);

  DpdkPorts& ports_;
  Core& core_;
  Service& service_;
  Poller& poller_;
  Polling polling_;
  Time core_deadline_{};
  uint64_t traffic_ = 0;
  Time last_work_{};
  Time next_dispatch_{};
  Time next_maintenance_{};
};

}  // namespace weir
