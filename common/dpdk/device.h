// One ethdev with one queue each way. The packet thread owns it.
//
// DPDK's virtio-user and memif clients do not survive their server's restart, so a client whose
// link goes down is removed, and made anew once the server is back.
#pragma once

#include <rte_ethdev.h>

#include <optional>
#include <span>

#include "common/dpdk/device_spec.h"
#include "common/dpdk/file_feed.h"
#include "common/os/poller.h"
#include "common/os/unix_socket.h"

namespace weir {

class Device {
 public:
  Device(DeviceSpec spec, uint16_t mtu, rte_mempool* receive_buffers, Poller& poller);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  size_t receive(std::span<rte_mbuf*> frames) {
    if (!id_) return 0;
    if (feed_) return feed_->receive(frames);
    return rte_eth_rx_burst(*id_, 0, frames.data(), static_cast<uint16_t>(frames.size()));
  }
  size_t transmit(std::span<rte_mbuf*> frames) {
    if (!id_) return 0;
    return rte_eth_tx_burst(*id_, 0, frames.data(), static_cast<uint16_t>(frames.size()));
  }

  // Reads the link's state, and reconnects a client.
  void maintain(Time now);
  bool is_up() const { return is_up_; }
  // Why a client's latest attempt to connect failed, or empty.
  const std::string& problem() const { return problem_; }
  bool takes_chains() const { return takes_chains_; }
  // Null unless it reads a file.
  FileFeed* feed() { return feed_ ? &*feed_ : nullptr; }
  const DeviceSpec& spec() const { return spec_; }

  // Whether a frame's arrival will end the poller's wait while interrupts are on.
  bool has_interrupts() const { return interrupt_fd_ >= 0; }
  void set_interrupts(bool on);

 private:
  void open();
  void close();
  void start(uint16_t id, bool with_interrupts);
  rte_eth_conf configuration(const rte_eth_dev_info& info, bool with_interrupts) const;
  void check(int result, std::string_view action) const;

  DeviceSpec spec_;
  uint16_t mtu_;
  rte_mempool* receive_buffers_;
  Poller& poller_;
  std::optional<ShortPath> socket_;
  std::optional<uint16_t> id_;
  std::optional<FileFeed> feed_;
  int interrupt_fd_ = -1;
  bool is_up_ = false;
  bool takes_chains_ = false;
  Time next_attempt_{};
  std::string problem_;
};

}  // namespace weir
