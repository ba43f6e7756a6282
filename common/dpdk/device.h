// One ethdev. Each pair of queues belongs to one packet core. All else belongs to the first, which
// must halt the others before it calls `maintain`.
//
// DPDK's virtio-user and memif clients do not survive their server's restart, so a client whose
// link goes down is removed, and made anew once the server is back.
#pragma once

#include <rte_ethdev.h>

#include <optional>
#include <span>

#include "common/dpdk/adapter.h"
#include "common/dpdk/device_spec.h"
#include "common/dpdk/file_feed.h"
#include "common/dpdk/kernel_interface.h"
#include "common/dpdk/negotiation.h"
#include "common/os/poller.h"
#include "common/os/unix_socket.h"

namespace weir {

class Device {
 public:
  // Queue q belongs to the core of poller q modulo their number.
  Device(DeviceSpec spec, uint16_t mtu, rte_mempool* receive_buffers, std::vector<Poller*> pollers);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // It never changes. If there are several, lane l should arrive on queue l modulo this.
  uint16_t queues() const { return spec_.queues; }
  // "flow", "rss", "sender", or with one queue "handoff".
  std::string_view steering() const { return kSteeringNames[static_cast<size_t>(steering_)]; }

  // A NIC may round the size of `frames` down to a multiple of 8.
  size_t receive(uint16_t queue, std::span<rte_mbuf*> frames) {
    if (!id_) return 0;
    if (feed_) return feed_->receive(frames);
    if (adapter_) return adapter_->receive(queue, frames);
    return rte_eth_rx_burst(*id_, queue, frames.data(), static_cast<uint16_t>(frames.size()));
  }
  // It takes the first few, and may keep them long after. While a NIC's link is down it takes none,
  // or they would leave when they are stale.
  size_t transmit(uint16_t queue, std::span<rte_mbuf*> frames) {
    if (!id_) return 0;
    if (adapter_) return is_up_ ? adapter_->transmit(queue, frames) : 0;
    return rte_eth_tx_burst(*id_, queue, frames.data(), static_cast<uint16_t>(frames.size()));
  }

  // Reads the link's state, reconnects a client, takes back sent buffers, and asks by ARP.
  void maintain(Time now);
  bool is_up() const { return is_up_; }
  // Why a client's latest attempt to connect failed, or who does not answer ARP, or empty.
  const std::string& problem() const { return problem_; }
  // Like `maintain`, it needs the other cores halted.
  DeviceDrops drops() const;
  bool takes_chains() const { return takes_chains_; }
  // Null unless it reads a file.
  FileFeed* feed() { return feed_ ? &*feed_ : nullptr; }
  const DeviceSpec& spec() const { return spec_; }

  // Whether a frame's arrival will end the poller's wait while interrupts are on.
  bool has_interrupts() const { return !interrupt_fds_.empty(); }
  void set_interrupts(uint16_t queue, bool on);

 private:
  void open();
  void close();
  void plug_in();
  Wishes wishes() const;
  void start_somehow(const rte_eth_dev_info& info, const PortConfig& terms);
  bool start(const rte_eth_dev_info& info, const PortConfig& terms, bool with_interrupts);
  void set_up_queues(const rte_eth_dev_info& info, const PortConfig& terms);
  void accept_all_frames();
  void read_link();
  void reclaim_buffers();
  void watch_interrupts();
  Poller& poller_of(size_t queue) { return *pollers_[queue % pollers_.size()]; }
  std::string title() const;
  void check(int result, std::string_view action) const;

  DeviceSpec spec_;
  uint16_t mtu_;
  rte_mempool* receive_buffers_;
  std::vector<Poller*> pollers_;
  std::optional<ShortPath> socket_;
  std::optional<uint16_t> id_;
  std::optional<FileFeed> feed_;
  std::optional<KernelInterface> interface_;
  std::optional<Adapter> adapter_;  // but not on a plain virtual link of Weir's own
  std::optional<RssPlan> rss_;      // ethdev keeps a pointer to its key
  Steering steering_;
  std::vector<int> interrupt_fds_;
  bool is_up_ = false;
  bool takes_chains_ = false;
  Time next_attempt_{};
  std::string problem_;
};

}  // namespace weir
