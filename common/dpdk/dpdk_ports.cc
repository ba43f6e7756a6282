#include "common/dpdk/dpdk_ports.h"

#include "common/wire/ethernet.h"
#include "common/wire/flow.h"

namespace weir {
namespace {

// Below this, three buffers cost more than a copy.
constexpr size_t kLeastSharedBytes = 512;

// Of one of the node's own frames. Zero if it has none.
size_t lane_of(ConstBytes head) {
  constexpr size_t kFlowAt = kEthernetBytes + kIpv4Bytes;
  if (head.size() < kFlowAt + 2 || load_be<uint16_t>(&head[kEthernetBytes - 2]) != kEtherTypeIpv4)
    return 0;
  return std::max(load_be<uint16_t>(&head[kFlowAt]), flow_of_lane(0)) - size_t{flow_of_lane(0)};
}

std::array<ConstBytes, 3> parts_of(const rte_mbuf* frame) {
  std::array<ConstBytes, 3> parts;
  for (size_t part = 0; frame != nullptr; frame = frame->next)
    parts.at(part++) = {rte_pktmbuf_mtod(frame, const uint8_t*), frame->data_len};
  return parts;
}

}  // namespace

DpdkPorts::DpdkPorts(CoreId core, Devices& devices, Exchange& exchange, Tap& tap)
    : core_(core), devices_(devices), mbufs_(devices.mbufs()), exchange_(exchange), tap_(tap) {
  const size_t cores = exchange.cores();
  for (Device& device : devices.all()) {
    const auto port = static_cast<PortId>(ways_.size());
    Way& way = ways_.emplace_back(Way{.device_queues = device.queues()});
    for (size_t queue = index_of(core); queue < device.queues(); queue += cores)
      way.queues.push_back(&queues_.emplace_back(device, static_cast<uint16_t>(queue), port,
                                                 devices.mtu(), mbufs_, counters_));
    if (way.queues.empty()) way.relay = &exchange.departures(core, port);
    for (size_t other = device.queues(); core == kMainCore && other < cores; ++other) {
      const auto from = static_cast<CoreId>(other);
      relays_.push_back({from, port, &exchange.departures(from, port)});
    }
  }
}

bool DpdkPorts::has_room_now(PortId port) const {
  const Way& way = ways_[index_of(port)];
  if (way.relay != nullptr) return way.relay->size() < kBurstFrames;
  return std::ranges::all_of(way.queues, [&](const Port* queue) { return queue->has_room(now_); });
}

size_t DpdkPorts::backlog_bytes(PortId port) const {
  const Way& way = ways_[index_of(port)];
  const size_t in_rings = way.device_queues > 1 ? (exchange_.cores() - 1) * kCoreRingFrames : 0;
  return way.device_queues * way.queues.front()->backlog_bytes() +
         in_rings * largest_frame(devices_.mtu());
}

size_t DpdkPorts::queued_bytes(PortId port) const {
  size_t bytes = 0;
  for (const Port* const queue : ways_[index_of(port)].queues) bytes += queue->queued_bytes();
  return bytes;
}

void DpdkPorts::send(PortId port, Packet frame) {
  const std::array<ConstBytes, 1> parts{frame.bytes()};
  enqueue(port, Mbufs::unwrap(std::move(frame)), parts);
}

void DpdkPorts::send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) {
  const bool share =
      body.size() >= kLeastSharedBytes && devices_.all()[index_of(port)].takes_chains();
  rte_mbuf* const frame = share ? mbufs_.chain(head, body, tail) : mbufs_.gather(head, body, tail);
  if (frame == nullptr) return counters_.drop(Drop::kNoBuffer);
  enqueue(port, frame, std::array<ConstBytes, 3>{head, body.bytes(), tail});
}

// On a virtual link a frame arrives on the queue that it left by, and lane l is wanted on queue l.
Port& DpdkPorts::queue_for(const Way& way, ConstBytes head) const {
  if (way.queues.size() == 1) return *way.queues.front();
  const size_t queue = lane_of(head) % way.device_queues;
  const size_t cores = exchange_.cores();
  return *way.queues[queue % cores == index_of(core_) ? queue / cores : 0];
}

void DpdkPorts::enqueue(PortId port, rte_mbuf* frame, std::span<const ConstBytes> parts) {
  const Way& way = ways_[index_of(port)];
  if (way.relay != nullptr) {
    to_call_.set(index_of(kMainCore));
    if (!way.relay->put(frame)) counters_.drop(Drop::kQueueFull);
  } else if (!queue_for(way, parts.front()).enqueue(frame, now_)) {
    ++unsent_;
  } else if (tap_) {
    tap_.record(port, Direction::kOutbound, now_, parts);
  }
}

void DpdkPorts::pass(CoreId to, PortId port, Packet frame) {
  rte_mbuf* const mbuf = Mbufs::unwrap(std::move(frame));
  mbuf->port = static_cast<uint16_t>(port);
  ++counters_.handed_over;
  to_call_.set(index_of(to));
  passed_to_.set(index_of(to));
  if (exchange_.arrivals(core_, to).put(mbuf)) return;
  index_of(port) < count() ? counters_.drop_on_arrival(Drop::kQueueFull)
                           : counters_.drop(Drop::kQueueFull);
}

bool DpdkPorts::receive(NodeEngine& node, Time now) {
  now_ = now;
  Engine& core = node.engine(core_);
  const bool has_others = exchange_.cores() > 1;
  const uint64_t frames_before = counters_.rx_frames;
  // The other cores and this one take turns at being first to a port that they share.
  relays_first_ = !relays_first_;
  bool has_moved = relays_first_ && relay();
  has_moved |= has_others && receive_passed(core);
  if (core_ == kMainCore && devices_.reads_files()) devices_.advance_feeds();
  for (size_t left = queues_.size(); left > 0; --left) {
    // Frames then wait in the device, which on a virtual link holds their sender back.
    if (passed_to_.any() && is_backed_up()) break;
    Port& queue = queues_[first_queue_];
    if (++first_queue_ == queues_.size()) first_queue_ = 0;
    auto frames = std::span(burst_).first(queue.receive(burst_, now));
    if (frames.empty()) continue;
    if (has_others) frames = keep_own(node, queue.id(), frames);
    deliver(core, queue.id(), frames);
    has_moved = true;
  }
  return has_moved || counters_.rx_frames != frames_before;
}

bool DpdkPorts::is_backed_up() {
  for (size_t to = 0; to < exchange_.cores(); ++to) {
    if (!passed_to_[to]) continue;
    const size_t waiting = exchange_.arrivals(core_, static_cast<CoreId>(to)).size();
    if (waiting >= kCoreRingFrames / 2) return true;
    passed_to_[to] = waiting > 0;
  }
  return false;
}

std::span<Packet> DpdkPorts::keep_own(const NodeEngine& node, PortId port,
                                      std::span<Packet> frames) {
  size_t kept = 0;
  for (Packet& frame : frames) {
    const CoreId owner = node.owner_of(frame.bytes());
    if (owner == core_) {
      frames[kept++] = std::move(frame);
    } else {
      pass(owner, port, std::move(frame));
    }
  }
  return frames.first(kept);
}

// The owner records, so that a capture has each lane's frames in the order that they were added.
void DpdkPorts::deliver(Engine& core, PortId port, std::span<Packet> frames) {
  if (tap_ && index_of(port) < count()) {
    for (const Packet& frame : frames)
      tap_.record(port, Direction::kInbound, now_, std::array<ConstBytes, 1>{frame.bytes()});
  }
  core.receive(port, frames, now_);
}

bool DpdkPorts::receive_passed(Engine& core) {
  bool has_any = false;
  std::array<rte_mbuf*, kBurstFrames> burst;
  for (size_t from = 0; from < exchange_.cores(); ++from) {
    FrameRing& ring = exchange_.arrivals(static_cast<CoreId>(from), core_);
    for (rte_mbuf* const mbuf : std::span(burst).first(ring.take(burst))) {
      const PortId port{mbuf->port};
      Packet frame = mbufs_.wrap(mbuf);
      deliver(core, port, {&frame, 1});
      // It may have stopped receiving for want of room.
      to_call_.set(from);
      has_any = true;
    }
  }
  return has_any;
}

bool DpdkPorts::relay() {
  bool has_any = false;
  for (const Relay& relay : relays_) {
    for (rte_mbuf* frame = nullptr;
         has_room_now(relay.port) && relay.ring->take({&frame, 1}) > 0;) {
      enqueue(relay.port, frame, parts_of(frame));
      to_call_.set(index_of(relay.from));
      has_any = true;
    }
  }
  if (has_any) std::rotate(relays_.begin(), relays_.begin() + 1, relays_.end());
  return has_any;
}

bool DpdkPorts::has_run_out() {
  const auto is_spent = [](const Port& port) {
    return (port.device().spec().reads_file() || port.device().spec().only_writes()) &&
           port.deadline() == kNever;
  };
  return devices_.reads_files() && !devices_.advance_feeds() &&
         std::ranges::all_of(queues_, is_spent);
}

void DpdkPorts::follow_capture() {
  choices_.set_on(tap_ && tap_.capture()->takes_turns());
  failures_seen_ = counters_.failures;
}

void DpdkPorts::end_turn() {
  awaited_ports_ = std::exchange(refused_ports_, {});
  const uint32_t unsent = std::exchange(unsent_, 0);
  if (!tap_) return;
  if (std::exchange(failures_seen_, counters_.failures) != counters_.failures)
    tap_.save_for_failure();
  if (!choices_.is_on()) return;
  choices_.set_on(tap_.capture()->takes_turns());
  if (choices_.is_on()) tap_.capture()->end_turn(now_, unsent, choices_.runs());
  choices_.clear();
}

bool DpdkPorts::wants_idle_turns() const {
  if (!choices_.is_on()) return true;
  for (size_t port = 0; port < ways_.size(); ++port) {
    if (awaited_ports_[port] && has_room_now(static_cast<PortId>(port))) return true;
  }
  return false;
}

bool DpdkPorts::flush() {
  bool moved = relay();
  for (Port& queue : queues_) moved |= queue.flush(now_);
  for (size_t core = 0; to_call_.any(); to_call_.reset(core++)) {
    if (to_call_[core]) exchange_.doorbell(static_cast<CoreId>(core)).ring();
  }
  return moved;
}

Time DpdkPorts::deadline() const {
  Time deadline = kNever;
  for (const Port& queue : queues_) deadline = std::min(deadline, queue.deadline());
  return deadline;
}

void DpdkPorts::set_interrupts(bool on) {
  for (Port& queue : queues_) queue.set_interrupts(on);
}

}  // namespace weir
