#include "common/dpdk/devices.h"

#include <rte_alarm.h>
#include <rte_ethdev.h>

#include <condition_variable>
#include <csignal>
#include <fstream>
#include <mutex>

#include "common/base/check.h"
#include "common/base/error.h"
#include "common/os/clock.h"

namespace weir {

// Keeps DPDK's interrupt thread parked, except while the main core waits for it.
//
// Two PMDs use that thread without a lock. When a memif peer dies, the thread unmaps the rings,
// perhaps in the middle of a burst. And virtio-user mistakes its own handshake for a link event,
// and reads the device while it is still being built.
class InterruptGate {
 public:
  // Parks the thread. The gate is never destroyed, because the thread's pending work would by then
  // be for devices that are gone.
  static InterruptGate& close() {
    static InterruptGate& gate = *new InterruptGate;
    check(rte_eal_alarm_set(1, park, &gate) == 0, "DPDK sets an alarm");
    gate.let_through();
    return gate;
  }

  // Lets the thread handle what is pending, and returns once it is parked again.
  void let_through() {
    std::unique_lock lock(mutex_);
    is_parked_ = false;
    changed_.notify_all();
    changed_.wait(lock, [&] { return is_parked_; });
  }

 private:
  // Long enough for the thread to get back to its epoll before the alarm is due again.
  static constexpr uint64_t kOpenMicroseconds = 100;

  // An EAL alarm's callback, which runs on the interrupt thread.
  static void park(void* gate) {
    auto& self = *static_cast<InterruptGate*>(gate);
    std::unique_lock lock(self.mutex_);
    self.is_parked_ = true;
    self.changed_.notify_all();
    self.changed_.wait(lock, [&] { return !self.is_parked_; });
    check(rte_eal_alarm_set(kOpenMicroseconds, park, gate) == 0, "DPDK sets an alarm");
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_parked_ = false;
};

namespace {

using std::chrono::milliseconds;

constexpr size_t kEalOwnBytes = size_t{24} << 20;

MbufBudget budget_of(const PortsOptions& options) {
  std::vector<PortRings> rings;
  rings.reserve(options.devices.size());
  for (const DeviceSpec& spec : options.devices) rings.push_back({spec.queues, spec.ring_frames});
  return mbuf_budget(options.mtu, options.cores, options.engine_frames, rings);
}

EalOptions eal_options(const PortsOptions& options) {
  if (options.devices.size() > RTE_MAX_ETHPORTS) {
    throw Error(
        "this node has {} links, but DPDK was built for {} ports; put several ranks on a "
        "host, or add a switch",
        options.devices.size(), RTE_MAX_ETHPORTS);
  }
  // The main core could not tell when the worker cores had finished with a file's last frames.
  if (options.cores > 1 && std::ranges::any_of(options.devices, &DeviceSpec::reads_file))
    throw Error("a node that reads `rx_pcap` files needs one core; remove its `cores` and `cpu`");
  EalOptions eal{.memory_bytes = budget_of(options).memory_bytes() + kEalOwnBytes,
                 .cpus = options.cpus,
                 .user_arguments = options.eal_arguments,
                 .cores = options.cores};
  for (const DeviceSpec& device : options.devices) {
    if (device.is_virtual()) continue;
    eal.physical_devices.push_back(device.name + (device.arguments.empty() ? "" : ",") +
                                   device.arguments);
  }
  return eal;
}

// memif connects on the interrupt thread. virtio-user does not need it at all: its link is polled.
InterruptGate* close_gate_for(const std::vector<DeviceSpec>& devices) {
  const bool has_memif = std::ranges::any_of(devices, &DeviceSpec::is_memif);
  const bool has_virtio_user = std::ranges::any_of(devices, &DeviceSpec::is_virtio_user);
  if (has_memif && has_virtio_user) {
    throw Error("one node cannot have both memif and virtio-user ports; set `vdev` to match");
  }
  if (has_virtio_user) InterruptGate::close();
  return has_memif ? &InterruptGate::close() : nullptr;
}

// DPDK's vhost thread notices a new listening socket only when its poll() times out, after a
// second. A signal ends that poll() at once.
void wake_vhost_thread() {
  std::signal(SIGURG, [](int /*signal*/) {});
  for (const Path& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread / "comm") >> name;
    if (name == "vhost-events") ::tgkill(::getpid(), std::stoi(thread.filename()), SIGURG);
  }
}

}  // namespace

Devices::Devices(const PortsOptions& options, const std::vector<Poller*>& pollers)
    : mtu_(options.mtu),
      eal_(eal_options(options)),
      mbufs_(budget_of(options), std::ranges::all_of(options.devices, &DeviceSpec::copies_frames)),
      gate_(close_gate_for(options.devices)),
      last_all_up_(monotonic_now()) {
  for (const DeviceSpec& spec : options.devices) {
    // The files will hold tensors, and DPDK would create them readable by others. A FIFO is left
    // alone, because opening it would block.
    for (const Path& file : spec.written_files()) {
      if (!std::filesystem::is_fifo(file)) make_private(open_private_file(file));
    }
    PcapFeed* const feed =
        devices_.emplace_back(spec, options.mtu, mbufs_.frames(), pollers).feed();
    if (feed != nullptr) feeds_.push_back(feed);
  }
  wake_vhost_thread();
}

size_t Devices::links_up() const {
  return static_cast<size_t>(std::ranges::count_if(devices_, &Device::is_up));
}

Time Devices::maintain(Time now, Workers* workers) {
  if (gate_ != nullptr) {
    const WorkerBarrier halt(workers);
    gate_->let_through();
  }
  for (Device& device : devices_) {
    const bool was_up = device.is_up();
    device.maintain(now, workers);
    if (device.is_up() != was_up) ++link_changes_;
  }
  if (links_up() == devices_.size()) {
    last_all_up_ = now;
    return now + milliseconds(100);
  }
  // A link that has just gone down, or has yet to come up, is likely to change soon.
  return now + (now - last_all_up_ < std::chrono::seconds(5) ? milliseconds(5) : milliseconds(50));
}

bool Devices::advance_feeds() {
  std::optional<uint64_t> earliest;
  for (PcapFeed* const feed : feeds_) {
    if (const auto stamp = feed->next_stamp())
      earliest = std::min(*stamp, earliest.value_or(*stamp));
  }
  for (PcapFeed* const feed : feeds_) feed->allow_until(earliest.value_or(0));
  return earliest.has_value();
}

}  // namespace weir
