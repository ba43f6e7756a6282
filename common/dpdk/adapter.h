// The frames of a port that leads to a real Ethernet: short ones are padded, and the link's
// etiquette is applied. Each queue belongs to its core; all else needs those cores halted.
#pragma once

#include <rte_ethdev.h>

#include <optional>
#include <span>
#include <vector>

#include "common/transport/l2_translator.h"

namespace weir {

// Frames that never reached a core, or the wire.
struct DeviceDrops {
  uint64_t missed = 0;     // the NIC had no room for them
  uint64_t no_buffer = 0;  // times that the driver could not refill its ring
  uint64_t receive_errors = 0;
  uint64_t transmit_errors = 0;
  uint64_t foreign_vlan = 0;
  uint64_t unresolved = 0;  // ARP had not found their way
};

class Adapter {
 public:
  Adapter(uint16_t port, uint16_t queues, const std::optional<Segment>& segment,
          rte_mempool* buffers);

  size_t receive(uint16_t queue, std::span<rte_mbuf*> frames);
  // Those that it does not take may have been changed, and must be offered again or freed.
  size_t transmit(uint16_t queue, std::span<rte_mbuf*> frames);

  void link_came_up();
  // Sends the ARP requests that are due.
  void maintain(Time now);
  const std::string* complaint() const;
  void add_drops(DeviceDrops& drops) const;

 private:
  struct alignas(RTE_CACHE_LINE_SIZE) Counts : DeviceDrops {};

  Passage encap(uint16_t queue, rte_mbuf* frame);
  size_t decap(uint16_t queue, std::span<rte_mbuf*> frames);
  void discard(uint16_t queue, rte_mbuf* frame, Passage passage);

  uint16_t port_;
  rte_mempool* buffers_;
  std::optional<Translator> translator_;
  uint64_t encapsulated_flag_ = 0;
  std::vector<Counts> counts_;
};

}  // namespace weir
