#include "common/dpdk/device.h"

#include <net/if.h>
#include <rte_dev.h>
#include <rte_flow.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <set>

#include "common/dpdk/eal.h"

namespace weir {
namespace {

constexpr Duration kReconnectInterval = std::chrono::milliseconds(100);
constexpr Duration kHandshakeTime = std::chrono::seconds(3);
constexpr const char* kVirtualBus = "vdev";

}  // namespace

// The netdev under a net_af_packet or net_pcap device. Those PMDs report neither its link nor MTU.
class KernelInterface {
 public:
  KernelInterface(std::string name, uint16_t mtu)
      : name_(std::move(name)),
        socket_(Descriptor::from(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                                 "cannot open a socket")) {
    ifreq answer{};
    if (!query(SIOCGIFMTU, answer))
      throw Error("there is no interface '{}'; give `iface` one that `ip link` lists", name_);
    if (answer.ifr_mtu < mtu) {
      throw Error(
          "interface {0} has an MTU of {1}, but the fabric's is {2}; run `ip link set {0} mtu "
          "{2}`, or set `mtu = {1}`",
          name_, answer.ifr_mtu, mtu);
    }
  }

  bool is_up() const {
    ifreq answer{};
    return query(SIOCGIFFLAGS, answer) && (answer.ifr_flags & IFF_RUNNING) != 0;
  }

 private:
  bool query(unsigned long request, ifreq& answer) const {
    return name_.copy(answer.ifr_name, IFNAMSIZ - 1) == name_.size() &&
           ::ioctl(socket_.get(), request, &answer) == 0;
  }

  std::string name_;
  Descriptor socket_;
};

Device::Device(DeviceSpec spec, uint16_t mtu, rte_mempool* receive_buffers,
               std::vector<Poller*> pollers)
    : spec_(std::move(spec)),
      mtu_(mtu),
      receive_buffers_(receive_buffers),
      pollers_(std::move(pollers)),
      steering_(spec_.queues > 1 ? Steering::kSender : Steering::kHandoff) {
  if (!spec_.socket.empty()) socket_.emplace(spec_.socket);
  if (spec_.is_client) return;
  if (socket_) remove_socket_file(spec_.socket);
  open();
}

Device::~Device() {
  close();
  if (socket_ && !spec_.is_client) remove_socket_file(spec_.socket);
}

std::string Device::title() const {
  return fmt::format("{}, the port to {}", spec_.name,
                     spec_.peer == kOutside ? "the network" : spec_.peer);
}

void Device::check(int result, std::string_view action) const {
  if (result < 0) check_dpdk(result, fmt::format("cannot {} {}", action, title()));
}

void Device::open() {
  probe();
  rte_eth_dev_info info{};
  check(rte_eth_dev_info_get(*id_, &info), "query");
  PortConfig config;
  try {
    config = negotiate(info, requirements());
  } catch (const Error& error) {
    throw Error("{}, {}", title(), error.what());
  }
  takes_chains_ = config.takes_chains;
  start_with_fallbacks(info, config);
  if (spec_.reads_file()) feed_.emplace(*id_);
  enable_promiscuous();
  if (socket_ && !spec_.segment) return;
  adapter_.emplace(*id_, queues(), spec_.segment, receive_buffers_);
  if (!socket_) read_link();
}

void Device::probe() {
  if (const auto name = spec_.kernel_interface())
    interface_ = std::make_unique<KernelInterface>(*name, mtu_);
  if (spec_.is_virtual()) {
    const std::string arguments =
        socket_ ? fmt::format("{},{}={}", spec_.arguments, spec_.socket_argument, socket_->text())
                : spec_.arguments;
    check(rte_eal_hotplug_add(kVirtualBus, spec_.name.c_str(), arguments.c_str()), "make");
  }
  uint16_t id = 0;
  if (rte_eth_dev_get_port_by_name(spec_.port_name().c_str(), &id) != 0) {
    throw Error("DPDK found no {}; check its address, and its driver with `weir doctor`", title());
  }
  id_ = id;
}

PortRequirements Device::requirements() const {
  return {
      .mtu = mtu_,
      .is_tagged = spec_.is_tagged(),
      .ignores_mtu = spec_.is_memif() || spec_.is_af_packet(),
      .buffer_bytes = rte_pktmbuf_data_room_size(receive_buffers_) - size_t{RTE_PKTMBUF_HEADROOM},
      .ring_frames = spec_.ring_frames,
      .queues = spec_.queues,
      .sender_steers = socket_.has_value(),
      .link_events = spec_.has_link_events};
}

// Only a started port shows whether it accepts a flow rule, so each kind of steering is tried in
// turn. If all fail, the last one's error is thrown.
void Device::start_with_fallbacks(const rte_eth_dev_info& info, const PortConfig& config) {
  for (const Steering steering : config.steerings) {
    steering_ = steering;
    if (steering == Steering::kHandoff) spec_.queues = 1;
    // Some drivers refuse to start with receive interrupts; they are polled instead.
    for (const bool with_interrupts : {true, false}) {
      try {
        if (start(info, config, with_interrupts)) return;
        break;
      } catch (const Error&) {
        if (spec_.is_client || (!with_interrupts && steering == config.steerings.back())) throw;
      }
    }
  }
}

// Returns false, with the port stopped, if it does not support `steering_`.
bool Device::start(const rte_eth_dev_info& info, const PortConfig& config, bool with_interrupts) {
  rte_eth_conf conf = config.conf;
  conf.intr_conf.rxq = with_interrupts ? 1 : 0;
  if (steering_ == Steering::kRss) rss_.emplace(info, queues()).add_to(conf);
  check(rte_eth_dev_configure(*id_, queues(), queues(), &conf), "configure");
  set_up_queues(info, config);
  // In early releases of 22.11, mlx5 otherwise keeps the MTU of its kernel interface.
  if (!spec_.is_virtual()) {
    const int result = rte_eth_dev_set_mtu(*id_, static_cast<uint16_t>(conf.rxmode.mtu));
    if (result != -ENOTSUP) check(result, fmt::format("set MTU {} on", conf.rxmode.mtu));
  }
  check(rte_eth_dev_start(*id_), "start");
  const bool steers = steering_ == Steering::kFlow
                          ? steer_by_flow(*id_, queues(), spec_.udp_port, spec_.is_tagged())
                          : steering_ != Steering::kRss || rss_->install(*id_);
  if (!steers) check(rte_eth_dev_stop(*id_), "stop");
  if (steers && with_interrupts) watch_interrupts();
  return steers;
}

void Device::set_up_queues(const rte_eth_dev_info& info, const PortConfig& config) {
  uint16_t receive_ring = config.receive_ring;
  uint16_t transmit_ring = config.transmit_ring;
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(*id_));
  check(rte_eth_dev_adjust_nb_rx_tx_desc(*id_, &receive_ring, &transmit_ring), "size the rings of");
  rte_eth_txconf transmit_conf = info.default_txconf;
  transmit_conf.offloads = config.conf.txmode.offloads;
  // Free sent mbufs as early as the PMD allows, so that a few cache-warm ones are reused.
  if (spec_.is_virtio_user()) transmit_conf.tx_free_thresh = transmit_ring - 4;
  for (uint16_t queue = 0; queue < queues(); ++queue) {
    check(rte_eth_rx_queue_setup(*id_, queue, receive_ring, socket, nullptr, receive_buffers_),
          "set up");
    check(rte_eth_tx_queue_setup(*id_, queue, transmit_ring, socket, &transmit_conf), "set up");
  }
}

// Without ARP, a node's MAC comes from the fabric file and not from its NIC, so the port must be
// promiscuous. Virtual devices filter nothing anyway, but an SR-IOV VF may refuse.
void Device::enable_promiscuous() {
  const int result = rte_eth_promiscuous_enable(*id_);
  if (result == 0 || spec_.is_virtual()) return;
  rte_eth_allmulticast_enable(*id_);
  rte_ether_addr own{};
  check(rte_eth_macaddr_get(*id_, &own), "query");
  if (spec_.uses_arp() || load<Mac>(own.addr_bytes) == spec_.mac) return;
  throw Error("{}, takes only frames for {}; set `arp = true` on its link, or that as `mac`",
              title(), to_string(load<Mac>(own.addr_bytes)));
}

// mlx5 returns EAGAIN if no interrupt was pending. Queues that share an interrupt vector would wake
// only one core, so they are polled instead.
void Device::watch_interrupts() {
  std::vector<int> fds;
  for (uint16_t queue = 0; queue < queues(); ++queue) {
    const int result = rte_eth_dev_rx_intr_disable(*id_, queue);
    if (result != 0 && result != -EAGAIN) return;
    fds.push_back(rte_eth_dev_rx_intr_ctl_q_get_fd(*id_, queue));
    if (fds.back() < 0) return;
  }
  if (std::set(fds.begin(), fds.end()).size() < fds.size()) return;
  interrupt_fds_ = std::move(fds);
  for (size_t queue = 0; queue < queues(); ++queue)
    poller_of(queue).watch(interrupt_fds_[queue], {});
}

void Device::close() {
  for (size_t queue = 0; queue < interrupt_fds_.size(); ++queue)
    poller_of(queue).forget(interrupt_fds_[queue]);
  interrupt_fds_.clear();
  is_up_.set(false);
  feed_.reset();
  adapter_.reset();
  if (!id_) return;
  rte_flow_error ignored{};
  if (steering_ == Steering::kFlow) rte_flow_flush(*id_, &ignored);
  rte_eth_dev_stop(*id_);
  rte_eth_dev_close(*id_);
  if (spec_.is_virtual()) rte_eal_hotplug_remove(kVirtualBus, spec_.name.c_str());
  id_.reset();
}

void Device::connect(Time now) {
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

void Device::maintain(Time now, Workers* workers) {
  std::error_code ignored;
  if (!id_ && now >= next_attempt_ && std::filesystem::exists(spec_.socket, ignored)) {
    const WorkerBarrier halt(workers);
    connect(now);
  }
  if (!id_) return;
  const bool was_up = is_up();
  read_link();
  if (spec_.is_client && !is_up() && (was_up || now >= next_attempt_)) {
    const WorkerBarrier halt(workers);
    close();
    next_attempt_ = now + kReconnectInterval;
  }
  if (!adapter_) return;
  for (uint16_t queue = 0; queue < queues(); ++queue)
    run_errand_on_owner(workers, queue, [&] { reclaim_buffers(queue); });
  if (is_up()) adapter_->maintain(now, workers);
  if (const std::string* const complaint = adapter_->complaint()) problem_ = *complaint;
}

bool Device::reports_link_up() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(*id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

// Without LSC interrupts, a NIC's driver may have to ask its firmware.
bool Device::has_lost_link() const {
  return id_ && is_up() && (spec_.is_virtual() || spec_.has_link_events) && !reports_link_up();
}

void Device::read_link() {
  const bool has_changed = is_up_.set(reports_link_up() && (!interface_ || interface_->is_up()));
  if (adapter_ && has_changed && is_up()) adapter_->link_came_up();
}

// A PMD frees sent mbufs only as it sends more, so an idle port would hold on to its last results.
// mlx5 lacks tx_done_cleanup, but processes its completions when asked for a descriptor's status.
void Device::reclaim_buffers(uint16_t queue) {
  if (rte_eth_tx_done_cleanup(*id_, queue, 0) == -ENOTSUP)
    rte_eth_tx_descriptor_status(*id_, queue, 0);
}

DeviceDrops Device::drops() const {
  rte_eth_stats stats{};
  if (!adapter_) return {};
  rte_eth_stats_get(*id_, &stats);
  DeviceDrops drops{stats.imissed, stats.rx_nombuf, stats.ierrors, stats.oerrors};
  adapter_->add_drops(drops);
  return drops;
}

void Device::set_interrupts(uint16_t queue, bool on) {
  if (!id_ || !has_interrupts()) return;
  (on ? rte_eth_dev_rx_intr_enable : rte_eth_dev_rx_intr_disable)(*id_, queue);
}

}  // namespace weir
