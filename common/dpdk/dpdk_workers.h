// A node's packet cores on DPDK, each with its ports and its poller. The thread that constructs
// this becomes the main core.
#pragma once

#include <deque>

#include "common/dpdk/dpdk_ports.h"

namespace weir {

class DpdkWorkers final : public Workers {
 public:
  // The poller is the main core's.
  DpdkWorkers(const PortsOptions& options, Poller& poller);

  size_t size() const override { return pollers_.size(); }
  DpdkPorts& ports(CoreId core) override { return ports_[index_of(core)]; }
  void run(CoreId core, const std::function<void()>& errand) override { lock_of(core).run(errand); }
  void halt(CoreId core) override { lock_of(core).halt(); }
  void resume(CoreId core) override { lock_of(core).resume(); }
  void pass(CoreId from, CoreId to, PortId port, Packet frame) override {
    ports(from).pass(to, port, std::move(frame));
  }
  bool is_backed_up(CoreId from) override { return ports(from).is_backed_up(); }
  void call(CoreId core) override { doorbell(core).ring(); }
  void lock() override { pool_lock_.lock(); }
  void unlock() override { pool_lock_.unlock(); }

  CoreLock& lock_of(CoreId core) { return locks_[index_of(core)]; }
  Poller& poller(CoreId core) { return *pollers_[index_of(core)]; }
  Doorbell& doorbell(CoreId core) { return rings_.doorbell(core); }
  // Pins the calling thread, and registers it as an lcore. A worker core calls this first.
  void enter(CoreId core) const;

  // The rest is for the main core.
  // Maintains the links and flushes the capture. Returns when it should be called again.
  Time maintain(Time now);
  const Devices& devices() const { return devices_; }
  // These three need the worker cores halted.
  Devices& devices() { return devices_; }
  Capture* capture() { return tap_.capture(); }
  // Returns the previous capture.
  std::unique_ptr<Capture> replace_capture(std::unique_ptr<Capture> capture);

 private:
  YieldingLock pool_lock_;
  Tap tap_;
  std::deque<Poller> worker_pollers_;
  std::vector<Poller*> pollers_;
  std::deque<CoreLock> locks_;
  Devices devices_;
  CoreRings rings_;
  std::deque<DpdkPorts> ports_;
};

}  // namespace weir
