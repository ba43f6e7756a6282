#include "common/aggregator/running_vertices.h"

#include "common/aggregator/worker_engine.h"

#include "common/base/turns.h"

namespace weir {

void RunningVertices::start(VertexKey key, std::unique_ptr<Aggregator> aggregator) {
  const auto lanes = static_cast<uint16_t>(aggregator->lanes().size());
  const size_t children = aggregator->first_lane().children().size();
  Running& running = vertices_[key] = {key, lanes, children, std::move(aggregator)};
  ready_.reserve(vertices_.size());
  wake(running);
}

void RunningVertices::stop(VertexKey key) {
  last_found_ = nullptr;
  std::erase(ready_, &vertices_.at(key));
  vertices_.erase(key);
}

// The epoch's last vertex that starts at or before the lane. The aggregator checks the range.
RunningVertices::Running* RunningVertices::find(const Header& header) {
  const TenantEpoch epoch{header.tenant, header.epoch};
  if (last_found_ != nullptr && last_found_->key.first == epoch &&
      unsigned{header.lane} - last_found_->key.second < last_found_->lanes) {
    return last_found_;
  }
  auto found = vertices_.upper_bound({epoch, header.lane});
  if (found == vertices_.begin() || (--found)->first.first != epoch) return nullptr;
  return last_found_ = &found->second;
}

[[gnu::flatten, gnu::noinline]] void RunningVertices::receive(RxPacket& packet, Time now) {
  Running* const vertex = find(packet.envelope.header);
  const size_t child = edge_of(packet.envelope.header.epoch, packet.queue_pair, is_agent_);
  const bool is_from_parent = child == kParentEdge;
  if (vertex == nullptr || (!is_from_parent && child >= vertex->children))
    return ports_.counters().drop(Drop::kStale);
  is_from_parent ? vertex->aggregator->receive_from_parent(packet, now)
                 : vertex->aggregator->receive(static_cast<Rank>(child), packet, now);
  wake(*vertex);
}

void RunningVertices::wake(Running& vertex) {
  if (!std::exchange(vertex.is_ready, true)) ready_.push_back(&vertex);
}

void RunningVertices::wake_expired(Time now) {
  deadline_ = kNever;
  for (auto& [key, vertex] : vertices_) {
    if (now >= vertex.deadline) {
      wake(vertex);
    } else {
      deadline_ = std::min(deadline_, vertex.deadline);
    }
  }
}

Time RunningVertices::transmit(Time now) {
  if (now >= deadline_) wake_expired(now);
  if (ready_.empty()) return deadline_;
  const uint32_t stamp = pool_.stamp();
  take_turns(ready_, ports_.counters().chunks_sent, [&](Running* vertex) {
    vertex->deadline = vertex->aggregator->transmit(now);
    deadline_ = std::min(deadline_, vertex->deadline);
    return vertex->is_ready = vertex->aggregator->is_blocked();
  });
  if (ready_.empty()) return deadline_;
  // If slots were returned during this pass, the blocked vertices can retry at once.
  if (pool_.stamp() != stamp) return now;
  return pool_.is_shared() ? std::min(deadline_, now + kBlockedPollInterval) : deadline_;
}

}  // namespace weir
