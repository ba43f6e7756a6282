// What to ask of a device, given what it can do. It calls nothing in DPDK.
#pragma once

#include <rte_ethdev.h>

#include <vector>

#include "common/dpdk/steering.h"

namespace weir {

struct Wishes {
  uint16_t mtu = 0;
  bool is_tagged = false;
  // Some drivers take any frame that fits their buffers, and refuse to hear of a larger MTU.
  bool ignores_mtu = false;
  size_t buffer_bytes = 0;
  uint16_t ring_frames = 0;
  uint16_t queues = 1;
  bool sender_steers = false;
  bool link_events = false;
};

struct PortConfig {
  rte_eth_conf conf{};  // with one queue, and no receive interrupts
  uint16_t receive_ring = 0;
  uint16_t transmit_ring = 0;
  bool takes_chains = false;
  std::vector<Steering> steerings;  // to be tried in this order
};

// Throws an Error that goes on from the device's name, if it cannot carry the frames.
PortConfig negotiate(const rte_eth_dev_info& info, const Wishes& wishes);

}  // namespace weir
