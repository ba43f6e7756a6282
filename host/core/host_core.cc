#include "host/core/host_core.h"

#include <algorithm>

namespace weir {
namespace {

Uplink uplink_for(const Fabric& fabric, const Host& self) {
  const Switch& controller = fabric.controller();
  return {
      .host = self.name,
      .controller = controller.name,
      .route = {.local = self.address, .remote = controller.address, .udp_port = fabric.udp_port},
      .mtu = fabric.mtu};
}

}  // namespace

HostCore::HostCore(const Fabric& fabric, const Host& self, uint64_t seed, Ports& ports)
    : ports_(ports),
      endpoint_(self.address, fabric.udp_port, ports),
      uplink_(uplink_for(fabric, self)),
      random_(seed) {}

Member& HostCore::join(const JoinRequest& request, Time now) {
  const auto index =
      static_cast<size_t>(std::ranges::find(by_queue_pair_, nullptr) - by_queue_pair_.begin());
  by_queue_pair_.resize(std::max(by_queue_pair_.size(), index + 1));
  const control::Join join{.rank = request.rank,
                           .ranks = request.ranks,
                           .mtu = uplink_.mtu,
                           .queue_pair = data_queue_pair(index),
                           .tenant = request.tenant,
                           .job = request.job,
                           .host = uplink_.host};
  members_.push_back(std::make_unique<Member>(
      join, Token{random_.next()}, saturating_add(now, request.timeout), uplink_, ports_));
  by_queue_pair_[index] = members_.back().get();
  return *members_.back();
}

void HostCore::receive(PortId port, std::span<Packet> frames, Time now) {
  for (Packet& frame : frames) receive_frame(port, std::move(frame), now);
}

void HostCore::receive_frame(PortId port, Packet frame, Time now) {
  Counters& counters = ports_.counters();
  const auto ethernet = parse_ethernet(frame.bytes());
  if (!ethernet) return counters.drop(Drop::kMalformed);
  if (!endpoint_.is_addressed(*ethernet, frame.bytes())) return counters.drop(Drop::kNotForUs);
  const auto message = endpoint_.accept(port, *ethernet, std::move(frame));
  if (!message) return;
  if (message->reply_route.remote.ip != uplink_.route.remote.ip) return counters.drop(Drop::kStale);
  if (message->envelope.header.kind == Kind::kControl) return receive_control(*message);

  const size_t index = index_of(message->queue_pair);
  if (index >= by_queue_pair_.size() || by_queue_pair_[index] == nullptr) {
    return counters.drop(Drop::kStale);
  }
  by_queue_pair_[index]->receive(*message, now);
}

void HostCore::receive_control(const Message& message) {
  const auto control = parse_control(message.payload.bytes());
  if (!control) return ports_.counters().drop(Drop::kMalformed);
  for (const auto& member : members_) {
    if (member->membership().token() == control->token) return member->receive(*control);
  }
  ports_.counters().drop(Drop::kStale);
}

Time HostCore::transmit(Time now) {
  Time deadline = kNever;
  std::erase_if(members_, [&](const std::unique_ptr<Member>& member) {
    deadline = std::min(deadline, member->transmit(now));
    if (!member->can_be_forgotten()) return false;
    by_queue_pair_[index_of(member->membership().request().queue_pair)] = nullptr;
    return true;
  });
  // Members take turns at being first to a port that has little room.
  if (members_.size() > 1) std::rotate(members_.begin(), members_.begin() + 1, members_.end());
  return deadline;
}

}  // namespace weir
