#include "host/datapath/replay_buffer.h"

#include <algorithm>

namespace weir {

const Held* ReplayBuffer::look_up(Position chunk, const ChunkLayout& chunk_layout) const {
  static const Held settled;
  const auto has_passed = [&](const Frontier& frontier) {
    return chunk < frontier.lanes[frontier.plan.stripe_of(chunk_layout).lane_of(chunk.chunk)];
  };
  if (chunk < settled_before_ || std::ranges::any_of(frontiers_, has_passed)) return &settled;
  const auto held = held_.find(chunk);
  return held == held_.end() || held->second.kind == Held::kNothing ? nullptr : &held->second;
}

void ReplayBuffer::close_epoch(const Plan& plan, std::vector<Position> frontier,
                               CollectiveNumber horizon) {
  frontiers_.push_back({plan, std::move(frontier)});
  horizon_ = horizon;
}

void ReplayBuffer::settle_before(Position limit, CollectiveQueue& collectives, Rank rank) {
  settled_before_ = std::max(settled_before_, limit);
  for (; !held_.empty() && held_.begin()->first < limit; held_.erase(held_.begin())) {
    const auto& [place, held] = *held_.begin();
    if (held.kind != Held::kProvisional || place.collective >= collectives.live_end()) continue;
    const OpenCollective& collective = collectives[place.collective];
    collective.deliver(place.chunk, collective.role(place.chunk, rank), held.bytes,
                       held.shortfall.has_own_rank);
  }
  std::erase_if(frontiers_, [&](const Frontier& frontier) {
    return std::ranges::max(frontier.lanes) <= settled_before_;
  });
}

}  // namespace weir
