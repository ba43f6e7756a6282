// The poll loop of each packet core in both daemons, and what it does when there is nothing to do.
#pragma once

#include <mutex>
#include <thread>

#include "common/dpdk/dpdk_workers.h"

namespace weir {

// Work that shares the main core. Each method returns whether it found any.
class Service {
 public:
  virtual ~Service() = default;
  virtual bool poll(Time /*now*/) { return false; }
  // While set, whoever brings work must wake the loop through the poller.
  virtual void set_asleep(bool /*asleep*/) {}
};

class PacketLoop {
 public:
  PacketLoop(DpdkWorkers& workers, CoreId id, NodeEngine& node, Service& service, Polling polling);

  // Until `stop` is set or, if it `ends_with_input`, the ports have run out.
  void run(const Published<bool>& stop, bool ends_with_input);

 private:
  bool is_first() const { return id_ == kMainCore; }
  // Empty at the main core, which nobody halts.
  std::unique_lock<CoreLock> hold();
  void keep_house(Time now);
  bool turn(Time now);
  void dispatch(Duration patience);
  void rest(Time now);
  void sleep(Time now);
  void set_asleep(bool is_asleep);
  Duration nap_from(Time now) const;

  DpdkWorkers& workers_;
  CoreId id_;
  DpdkPorts& ports_;
  NodeEngine& node_;
  Engine& engine_;
  Service& service_;
  Polling polling_;
  Time engine_deadline_{};
  uint64_t traffic_ = 0;
  Time last_work_{};
  std::optional<Time> busy_since_;
  Time next_dispatch_{};
  Time next_maintenance_{};
};

// The threads of the cores after the first, which run for as long as this lives.
class SideLoops {
 public:
  SideLoops(DpdkWorkers& workers, NodeEngine& node, Polling polling);
  SideLoops(const SideLoops&) = delete;
  SideLoops& operator=(const SideLoops&) = delete;
  ~SideLoops() { end(); }

 private:
  void end();

  DpdkWorkers& workers_;
  Published<bool> stop_;
  std::vector<std::thread> threads_;
};

}  // namespace weir
