#include "common/dpdk/device.h"

#include <rte_dev.h>

#include "common/dpdk/eal.h"

namespace weir {
namespace {

constexpr Duration kReconnectInterval = std::chrono::milliseconds(100);
constexpr Duration kHandshakeTime = std::chrono::seconds(3);
constexpr const char* kVirtualBus = "vdev";

}  // namespace

Device::Device(DeviceSpec spec, uint16_t mtu, rte_mempool* receive_buffers,
               std::vector<Poller*> pollers)
    : spec_(std::move(spec)),
      mtu_(mtu),
      receive_buffers_(receive_buffers),
      pollers_(std::move(pollers)) {
  if (!spec_.socket.empty()) socket_.emplace(spec_.socket);
  if (spec_.is_client) return;
  if (socket_) remove_socket_file(spec_.socket);
  open();
}

Device::~Device() {
  close();
  if (socket_ && !spec_.is_client) remove_socket_file(spec_.socket);
}

void Device::check(int result, std::string_view action) const {
  check_dpdk(result, fmt::format("cannot {} {}, the port to {}", action, spec_.name, spec_.peer));
}

void Device::open() {
  if (spec_.is_virtual()) {
    const std::string arguments =
        socket_ ? fmt::format("{},{}={}", spec_.arguments, spec_.socket_argument, socket_->text())
                : spec_.arguments;
    check(rte_eal_hotplug_add(kVirtualBus, spec_.name.c_str(), arguments.c_str()), "make");
  }
  uint16_t id = 0;
  check(rte_eth_dev_get_port_by_name(spec_.name.c_str(), &id), "find");
  id_ = id;
  try {
    start(id, true);
  } catch (const Error&) {
    // Some drivers refuse to start with receive interrupts; they are polled instead.
    if (spec_.is_client) throw;
    start(id, false);
  }
}

rte_eth_conf Device::configuration(const rte_eth_dev_info& info, bool with_interrupts) const {
  rte_eth_conf conf{};
  // These two take any frame that fits their buffers, and refuse to hear of a larger MTU.
  const bool ignores_mtu = spec_.is_memif() || spec_.name.starts_with("net_af_packet");
  conf.rxmode.mtu = ignores_mtu ? RTE_ETHER_MTU : mtu_;
  conf.txmode.offloads = info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  conf.intr_conf.rxq = with_interrupts ? 1 : 0;
  // Asking a NIC for its link is slow, so it reports changes instead.
  conf.intr_conf.lsc = !spec_.is_virtual() && (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0 ? 1 : 0;
  return conf;
}

void Device::start(uint16_t id, bool with_interrupts) {
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(id, &info), "query");
  const rte_eth_conf conf = configuration(info, with_interrupts);
  takes_chains_ = conf.txmode.offloads != 0;
  if (spec_.socket.empty() && std::min(info.max_rx_queues, info.max_tx_queues) < spec_.queues)
    spec_.queues = 1;
  check(rte_eth_dev_configure(id, queues(), queues(), &conf), fmt::format("set MTU {} on", mtu_));
  set_up_queues(id, info);
  check(rte_eth_dev_start(id), "start");
  if (spec_.reads_file()) feed_.emplace(id);
  // A node's address comes from the fabric file, not from its NIC. Virtual devices filter nothing.
  rte_eth_promiscuous_enable(id);
  if (with_interrupts) watch_interrupts(id);
}

void Device::set_up_queues(uint16_t id, const rte_eth_dev_info& info) {
  uint16_t receive_ring = spec_.ring_frames;
  uint16_t transmit_ring = spec_.ring_frames;
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(id));
  check(rte_eth_dev_adjust_nb_rx_tx_desc(id, &receive_ring, &transmit_ring), "size the rings of");
  rte_eth_txconf transmit_conf = info.default_txconf;
  // Takes sent buffers back as early as the driver allows, so that a few warm ones do all the work.
  if (spec_.is_virtio_user()) transmit_conf.tx_free_thresh = transmit_ring - 4;
  for (uint16_t queue = 0; queue < queues(); ++queue) {
    check(rte_eth_rx_queue_setup(id, queue, receive_ring, socket, nullptr, receive_buffers_),
          "set up");
    check(rte_eth_tx_queue_setup(id, queue, transmit_ring, socket, &transmit_conf), "set up");
  }
}

void Device::watch_interrupts(uint16_t id) {
  std::vector<int> fds;
  for (uint16_t queue = 0; queue < queues(); ++queue) {
    if (rte_eth_dev_rx_intr_disable(id, queue) != 0) return;
    fds.push_back(rte_eth_dev_rx_intr_ctl_q_get_fd(id, queue));
    if (fds.back() < 0) return;
  }
  interrupt_fds_ = std::move(fds);
  for (size_t queue = 0; queue < queues(); ++queue)
    poller_of(queue).watch(interrupt_fds_[queue], {});
}

void Device::close() {
  for (size_t queue = 0; queue < interrupt_fds_.size(); ++queue)
    poller_of(queue).forget(interrupt_fds_[queue]);
  interrupt_fds_.clear();
  is_up_ = false;
  feed_.reset();
  if (!id_) return;
  rte_eth_dev_stop(*id_);
  rte_eth_dev_close(*id_);
  if (spec_.is_virtual()) rte_eal_hotplug_remove(kVirtualBus, spec_.name.c_str());
  id_.reset();
}

void Device::maintain(Time now) {
  std::error_code ignored;
  if (!id_ && now >= next_attempt_ && std::filesystem::exists(spec_.socket, ignored)) {
    try {
      open();
      next_attempt_ = now + kHandshakeTime;
      problem_.clear();
    } catch (const Error& error) {
      problem_ = error.what();
      close();
      next_attempt_ = now + kReconnectInterval;
    }
  }
  if (!id_) return;
  rte_eth_link link{};
  const bool was_up = is_up_;
  is_up_ = rte_eth_link_get_nowait(*id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
  if (spec_.is_client && !is_up_ && (was_up || now >= next_attempt_)) {
    close();
    next_attempt_ = now + kReconnectInterval;
  }
}

void Device::set_interrupts(uint16_t queue, bool on) {
  if (!id_ || !has_interrupts()) return;
  (on ? rte_eth_dev_rx_intr_enable : rte_eth_dev_rx_intr_disable)(*id_, queue);
}

}  // namespace weir
