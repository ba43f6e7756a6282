#include "host/collective/leaf.h"

namespace weir {

Leaf::Leaf(const Plan& plan, Rank rank, std::span<const Route> parents,
           CollectiveQueue& collectives, Ports& ports)
    : plan_(plan), collectives_(collectives), ports_(ports), first_to_send_(rank) {
  for (uint16_t lane = 0; lane < plan.lanes; ++lane) {
    lanes_.emplace_back(plan, lane, rank, parents[lane], collectives, ports);
  }
}

void Leaf::post(const Collective& collective, Time deadline) {
  const CollectiveNumber number = collectives_.end();
  const Cut cut = plan_.cut(collective.signature);
  collectives_.push({collective, cut, deadline, cut.chunks()});
  for (size_t lane = 0; lane < std::min<uint64_t>(lanes_.size(), cut.chunks()); ++lane) {
    lanes_[lane].add(number);
  }
}

void Leaf::stop() {
  for (LeafLane& lane : lanes_) lane.stop();
}

void Leaf::receive(const Message& message, Time now) {
  const uint16_t number = message.envelope.header.lane;
  if (number >= lanes_.size()) return ports_.counters().drop(Drop::kMalformed);
  LeafLane& lane = lanes_[number];
  if (message.reply_route.remote.ip != lane.connection().route().remote.ip) {
    return ports_.counters().drop(Drop::kStale);
  }
  lane.receive(message, now);
}

// Lanes take turns at being first to the port, and ranks start at different ones.
Time Leaf::transmit(Time now) {
  if (lanes_.size() == 1) return lanes_.front().transmit(now);
  Time deadline = kNever;
  const size_t first = first_to_send_;
  for (size_t turn = 0; turn < lanes_.size(); ++turn) {
    const size_t index = (first + turn) % lanes_.size();
    const ChunkNumber before = lanes_[index].next_chunk();
    deadline = std::min(deadline, lanes_[index].transmit(now));
    if (lanes_[index].next_chunk() != before) first_to_send_ = index + 1;
  }
  return deadline;
}

uint64_t Leaf::delivered_bytes() const {
  const CollectiveNumber oldest = collectives_.first();
  if (oldest == collectives_.end()) return 0;
  uint64_t chunks = collectives_[oldest].cut.chunks();
  for (const LeafLane& lane : lanes_) chunks = std::min(chunks, lane.delivered_chunks(oldest));
  return chunks * plan_.payload_bytes;
}

}  // namespace weir
