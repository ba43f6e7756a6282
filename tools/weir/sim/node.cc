#include "tools/weir/sim/node.h"

#include <array>

#include "common/wire/header.h"

namespace weir::sim {
namespace {

// As in switch hardware, only this many frames wait in the FIFO after the egress queues.
constexpr size_t kBacklogFrames = 2;
// The cost of one loop iteration, so that time passes even for an engine that is always due.
constexpr Duration kTurnTime = std::chrono::nanoseconds(100);

}  // namespace

Node::Node(const Fabric& fabric, const std::string& name, Events& events, Hooks hooks)
    : events_(events),
      hooks_(std::move(hooks)),
      engine_buffers_(largest_frame(fabric.mtu)),
      link_buffers_(largest_frame(fabric.mtu)) {
  for (const Attachment attachment : fabric.attachments(name)) {
    const LinkModel& model = fabric.links[attachment.link].model;
    const LinkModel shape = with_defaults(model);
    const double bytes_per_second = static_cast<double>(shape.bits_per_second) / 8;
    const size_t frame_bytes = largest_frame(fabric.mtu);
    ports_.push_back(
        {attachment, Shaper(shape),
         FaultInjector(model.faults, fabric.fault_seed(attachment), link_buffers_, counters_),
         Duration(kBacklogFrames * frame_bytes * 8'000'000'000 / shape.bits_per_second),
         (kBacklogFrames + 1) * frame_bytes +
             static_cast<size_t>(bytes_per_second * to_seconds(shape.delay))});
  }
}

void Node::set_link(PortId port, const Faults& faults, bool is_down) {
  ports_[index_of(port)].faults.set_faults(faults);
  ports_[index_of(port)].is_down = is_down;
}

void Node::arrive(PortId port, ConstBytes frame) {
  if (engine_ == nullptr) return;
  if (ports_[index_of(port)].is_down) return counters_.drop(Drop::kLinkDown);
  ++counters_.rx_frames;
  counters_.rx_bytes += frame.size();
  ports_[index_of(port)].faults.admit(copy_to_packet(link_buffers_, frame), events_.now());
  run();
}

void Node::inject(PortId port, ConstBytes frame) {
  if (engine_ == nullptr) return;
  Packet packet = copy_to_packet(engine_buffers_, frame);
  engine_->receive(port, {&packet, 1}, events_.now());
}

void Node::take_arrivals() {
  for (size_t index = 0; index < ports_.size(); ++index) {
    FaultInjector& faults = ports_[index].faults;
    for (Packet frame;
         faults.deadline() <= events_.now() && faults.take({&frame, 1}, events_.now()) > 0;) {
      hooks_.on_receive(static_cast<PortId>(index), frame.bytes());
      inject(static_cast<PortId>(index), frame.bytes());
    }
  }
}

void Node::run() {
  if (engine_ == nullptr) return;
  const Time now = events_.now();
  take_arrivals();
  hooks_.serve();
  Time deadline = engine_->transmit(now);
  while (hooks_.serve()) deadline = engine_->transmit(now);
  for (const Port& port : ports_) {
    deadline = std::min(deadline, port.faults.deadline());
    const Duration backlog = port.shaper.backlog(now);
    if (backlog >= port.longest_backlog)
      deadline = std::min(deadline, now + backlog - port.longest_backlog / 2);
  }
  wake_at(std::max(deadline, now + kTurnTime));
  hooks_.after_event();
}

void Node::wake_at(Time time) {
  if (time >= next_wake_) return;
  next_wake_ = time;
  events_.at(time, [this, time] {
    if (next_wake_ != time) return;
    next_wake_ = kNever;
    run();
  });
}

bool Node::has_room(PortId port) const {
  const Port& out = ports_[index_of(port)];
  return out.shaper.backlog(events_.now()) < out.longest_backlog;
}

void Node::send(PortId port, Packet frame) {
  put_on_link(port, {frame.bytes().begin(), frame.bytes().end()});
}

void Node::send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) {
  Frame frame(head.size() + body.size() + tail.size());
  copy_bytes(frame.data(), head);
  copy_bytes(&frame[head.size()], body.bytes());
  copy_bytes(&frame[head.size() + body.size()], tail);
  put_on_link(port, std::move(frame));
}

void Node::put_on_link(PortId port, Frame frame) {
  Port& out = ports_[index_of(port)];
  ++counters_.tx_frames;
  counters_.tx_bytes += frame.size();
  const Time arrival = out.shaper.arrival(frame.size(), events_.now());
  hooks_.on_send(out.attachment, std::move(frame), arrival);
}

}  // namespace weir::sim
