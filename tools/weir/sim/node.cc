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

Node::Node(const Fabric& fabric, const std::string& name, Reception reception, Events& events,
           Hooks hooks)
    : reception_(reception),
      events_(events),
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

void Node::change_carrier(PortId port, int faults) {
  ports_[index_of(port)].carrier_faults += faults;
  has_link_news_ = true;
  wake_at(events_.now());
}

void Node::arrive(PortId port, ConstBytes frame) {
  if (engine_ == nullptr) return;
  if (ports_[index_of(port)].is_down) return counters_.drop(Drop::kLinkDown);
  ++counters_.rx_frames;
  counters_.rx_bytes += frame.size();
  ports_[index_of(port)].rx_ring.push_back(copy_to_packet(link_buffers_, frame));
  const Duration interval = reception_.poll_interval;
  if (interval == Duration::zero()) return run();
  wake_at(events_.now() + interval - events_.now().time_since_epoch() % interval);
}

void Node::inject(PortId port, ConstBytes frame) {
  if (engine_ == nullptr) return;
  Packet packet = copy_to_packet(engine_buffers_, frame);
  engine_->receive(port, {&packet, 1}, events_.now());
}

void Node::take_arrivals(PortId port) {
  Port& in = ports_[index_of(port)];
  for (Packet& frame : in.rx_ring) {
    in.faults.admit(std::move(frame), events_.now());
    take_due_frames(port);
  }
  in.rx_ring.clear();
  take_due_frames(port);
  if (!burst_.empty()) deliver_burst(port);
}

void Node::take_due_frames(PortId port) {
  FaultInjector& faults = ports_[index_of(port)].faults;
  const size_t longest_burst = reception_.poll_interval > Duration::zero() ? kBurstFrames : 1;
  for (Packet frame;
       faults.deadline() <= events_.now() && faults.take({&frame, 1}, events_.now()) > 0;) {
    if (burst_.empty()) hooks_.on_receive(port, frame.bytes());
    burst_.push_back(copy_to_packet(engine_buffers_, frame.bytes()));
    if (burst_.size() == longest_burst) deliver_burst(port);
  }
}

void Node::deliver_burst(PortId port) {
  engine_->receive(port, burst_, events_.now());
  burst_.clear();
}

void Node::run() {
  if (engine_ == nullptr) return;
  const Time now = events_.now();
  for (size_t port = 0; port < ports_.size(); ++port) take_arrivals(static_cast<PortId>(port));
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
