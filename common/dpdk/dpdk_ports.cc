#include "common/dpdk/dpdk_ports.h"

#include <algorithm>

#include "common/os/clock.h"

namespace weir {
namespace {

using std::chrono::milliseconds;

// Below this, three buffers cost more than a copy.
constexpr size_t kLeastSharedBytes = 512;
constexpr size_t kEalOwnBytes = size_t{24} << 20;

// Frames can sit in both of a device's rings, in its queue, and in the fault injector.
MbufCounts mbuf_counts(const PortsOptions& options) {
  size_t outbound = 0;
  size_t inbound = 0;
  for (const DeviceSpec& device : options.devices) {
    outbound += device.ring_frames + kQueueFrames;
    inbound += device.ring_frames + 4 * kBurstFrames;
  }
  return {.frame_bytes = buffer_bytes_for(options.mtu),
          .frames = options.buffers_for_core + outbound + inbound,
          .segments = 3 * outbound};
}

EalOptions eal_options(const PortsOptions& options) {
  if (options.devices.size() > RTE_MAX_ETHPORTS) {
    throw Error(
        "this node has {} links, but DPDK was built for {} ports; put several ranks on a "
        "host, or add a switch",
        options.devices.size(), RTE_MAX_ETHPORTS);
  }
  EalOptions eal{.memory_bytes = mbuf_counts(options).memory_bytes() + kEalOwnBytes,
                 .cpus = options.cpus,
                 .user_arguments = options.eal_arguments};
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

}  // namespace

DpdkPorts::DpdkPorts(const PortsOptions& options, Poller& poller)
    : eal_(eal_options(options)),
      mbufs_(mbuf_counts(options)),
      gate_(close_gate_for(options.devices)),
      last_all_up_(monotonic_now()) {
  for (const DeviceSpec& spec : options.devices) {
    FileFeed* const feed =
        ports_.emplace_back(spec, options.mtu, mbufs_, counters_, poller).device().feed();
    if (feed != nullptr) feeds_.push_back(feed);
  }
}

std::unique_ptr<Capture> DpdkPorts::exchange_capture(std::unique_ptr<Capture> capture) {
  choices_.set_on(capture && capture->takes_turns());
  failures_seen_ = counters_.failures;
  return std::exchange(capture_, std::move(capture));
}

void DpdkPorts::send(PortId port, Packet frame) {
  const std::array<ConstBytes, 1> parts{frame.bytes()};
  enqueue(port, Mbufs::unwrap(std::move(frame)), parts);
}

void DpdkPorts::send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) {
  const bool share =
      body.size() >= kLeastSharedBytes && ports_[index_of(port)].device().takes_chains();
  rte_mbuf* const frame = share ? mbufs_.chain(head, body, tail) : mbufs_.gather(head, body, tail);
  if (frame == nullptr) return counters_.drop(Drop::kNoBuffer);
  enqueue(port, frame, std::array<ConstBytes, 3>{head, body.bytes(), tail});
}

void DpdkPorts::enqueue(PortId port, rte_mbuf* frame, std::span<const ConstBytes> parts) {
  if (!ports_[index_of(port)].enqueue(frame, now_)) {
    ++unsent_;
  } else if (capture_) {
    capture_->record(index_of(port), Direction::kOutbound, now_, parts);
  }
}

bool DpdkPorts::receive(Core& core, Time now) {
  now_ = now;
  const uint64_t frames_before = counters_.rx_frames;
  bool has_given = false;
  advance_feeds();
  for (size_t index = 0; index < ports_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    const auto frames = std::span(burst_).first(ports_[index].receive(burst_, now));
    if (frames.empty()) continue;
    if (capture_) {
      for (const Packet& frame : frames) {
        capture_->record(index, Direction::kInbound, now, std::array<ConstBytes, 1>{frame.bytes()});
      }
    }
    core.receive(port, frames, now);
    has_given = true;
  }
  return has_given || counters_.rx_frames != frames_before;
}

bool DpdkPorts::advance_feeds() {
  std::optional<uint64_t> earliest;
  for (FileFeed* const feed : feeds_) {
    if (const auto stamp = feed->next_stamp())
      earliest = std::min(*stamp, earliest.value_or(*stamp));
  }
  for (FileFeed* const feed : feeds_) feed->allow_until(earliest.value_or(0));
  return earliest.has_value();
}

bool DpdkPorts::has_run_out() {
  const auto is_spent = [](const Port& port) {
    return (port.device().spec().reads_file() || port.device().spec().only_writes()) &&
           port.deadline() == kNever;
  };
  return !feeds_.empty() && !advance_feeds() && std::ranges::all_of(ports_, is_spent);
}

void DpdkPorts::end_turn() {
  awaited_ports_ = std::exchange(refused_ports_, {});
  const uint32_t unsent = std::exchange(unsent_, 0);
  if (!capture_) return;
  if (std::exchange(failures_seen_, counters_.failures) != counters_.failures)
    capture_->save_for_failure();
  choices_.set_on(capture_->takes_turns());
  if (choices_.is_on()) capture_->end_turn(now_, unsent, choices_.runs());
  choices_.clear();
}

bool DpdkPorts::wants_idle_turns() const {
  if (!choices_.is_on()) return true;
  for (size_t port = 0; port < ports_.size(); ++port) {
    if (awaited_ports_[port] && ports_[port].has_room(now_)) return true;
  }
  return false;
}

bool DpdkPorts::flush() {
  bool moved = false;
  for (Port& port : ports_) moved |= port.flush(now_);
  return moved;
}

Time DpdkPorts::maintain(Time now) {
  if (gate_ != nullptr) gate_->let_through();
  if (capture_) capture_->flush();
  for (Port& port : ports_) port.device().maintain(now);
  if (std::ranges::all_of(ports_, [](const Port& port) { return port.device().is_up(); })) {
    last_all_up_ = now;
    return now + milliseconds(100);
  }
  // A link that has just gone down, or has yet to come up, is likely to change soon.
  return now + (now - last_all_up_ < std::chrono::seconds(5) ? milliseconds(5) : milliseconds(50));
}

Time DpdkPorts::deadline() const {
  Time deadline = kNever;
  for (const Port& port : ports_) deadline = std::min(deadline, port.deadline());
  return deadline;
}

bool DpdkPorts::needs_polling() const { return std::ranges::any_of(ports_, &Port::needs_polling); }

void DpdkPorts::set_interrupts(bool on) {
  for (Port& port : ports_) port.device().set_interrupts(0, on);
}

}  // namespace weir
