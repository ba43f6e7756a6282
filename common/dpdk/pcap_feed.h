// The frames of a net_pcap port that reads a file. That PMD neither paces frames nor reports the
// file's end, so this reads one frame ahead. The main core owns it.
#pragma once

#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#include <optional>
#include <span>
#include <utility>

#include "common/dpdk/eal.h"

namespace weir {

class PcapFeed {
 public:
  explicit PcapFeed(uint16_t port_id) : port_id_(port_id) {
    check_dpdk(rte_mbuf_dyn_rx_timestamp_register(&stamp_offset_, nullptr),
               "cannot read a capture's times");
  }
  PcapFeed(const PcapFeed&) = delete;
  PcapFeed& operator=(const PcapFeed&) = delete;
  ~PcapFeed() { rte_pktmbuf_free(ahead_); }

  // The next frame's timestamp, in microseconds. Empty at the file's end.
  std::optional<uint64_t> next_stamp() {
    if (ahead_ == nullptr && rte_eth_rx_burst(port_id_, 0, &ahead_, 1) == 0) return {};
    return *RTE_MBUF_DYNFIELD(ahead_, static_cast<size_t>(stamp_offset_), rte_mbuf_timestamp_t*);
  }

  void allow_until(uint64_t stamp) { allowed_ = stamp; }

  size_t receive(std::span<rte_mbuf*> frames) {
    size_t count = 0;
    while (count < frames.size() && next_stamp() && next_stamp() <= allowed_)
      frames[count++] = std::exchange(ahead_, nullptr);
    return count;
  }

 private:
  uint16_t port_id_;
  int stamp_offset_ = 0;
  rte_mbuf* ahead_ = nullptr;
  uint64_t allowed_ = 0;
};

}  // namespace weir
