// What a node's packet cores have in common: DPDK, the buffers and the devices. The main core owns
// it, and halts the others to call `maintain`.
#pragma once

#include <deque>

#include "common/dpdk/device.h"
#include "common/dpdk/eal.h"
#include "common/dpdk/interrupt_gate.h"
#include "common/dpdk/mbufs.h"

namespace weir {

struct PortsOptions {
  std::vector<DeviceSpec> devices;
  uint16_t mtu = 0;
  size_t buffers_for_core = 0;  // how many the protocol may keep
  size_t cores = 1;
  std::vector<unsigned> cpus;
  std::vector<std::string> eal_arguments;
};

class Devices {
 public:
  // One poller for each core.
  Devices(const PortsOptions& options, const std::vector<Poller*>& pollers);

  std::deque<Device>& all() { return devices_; }
  Mbufs& mbufs() { return mbufs_; }
  uint16_t mtu() const { return mtu_; }
  const Eal& eal() const { return eal_; }

  // Looks after links. Returns when it should be called again.
  Time maintain(Time now);
  size_t links_up() const;
  bool reads_files() const { return !feeds_.empty(); }
  // Lets files go on in the order of their frames' times. False once all have ended.
  bool advance_feeds();

 private:
  uint16_t mtu_;
  Eal eal_;
  Mbufs mbufs_;
  InterruptGate* gate_;  // null unless it must be opened now and then
  std::deque<Device> devices_;
  std::vector<FileFeed*> feeds_;
  Time last_all_up_;
};

}  // namespace weir
