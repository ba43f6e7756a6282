#include "common/aggregator/child_scheduler.h"

#include "common/base/turns.h"

namespace weir {

ChildScheduler::ChildScheduler(size_t children, size_t first) : first_(first), states_(children) {
  ready_.reserve(children);
}

void ChildScheduler::wake(Rank child) {
  states_[child].needs_only_room = false;
  if (!std::exchange(states_[child].is_ready, true)) ready_.push_back(child);
}

void ChildScheduler::wake_all() {
  if (std::exchange(is_all_ready_, true)) return;
  for (size_t turn = 0; turn < states_.size(); ++turn) wake(child_at(turn));
}

void ChildScheduler::wake_expired(Time now) {
  deadline_ = kNever;
  for (size_t turn = 0; turn < states_.size(); ++turn) {
    const Rank child = child_at(turn);
    if (now >= states_[child].deadline) {
      wake(child);
    } else {
      deadline_ = std::min(deadline_, states_[child].deadline);
    }
  }
}

Time ChildScheduler::serve(std::span<ChildEdge> children, ChunkNumber stable, Counters& counters,
                           Time now) {
  if (now >= deadline_) wake_expired(now);
  take_turns(ready_, counters.chunks_sent, [&](Rank rank) {
    ChildEdge& child = children[rank];
    State& state = states_[rank];
    // Hundreds of ranks may be waiting for one port.
    if (state.needs_only_room && !child.connection().has_room()) return true;
    const bool is_done = child.is_retired() || child.transmit(stable, now);
    state = {child.is_retired() ? kNever : child.connection().deadline(), !is_done, !is_done};
    deadline_ = std::min(deadline_, state.deadline);
    return !is_done;
  });
  is_all_ready_ = false;
  return deadline_;
}

}  // namespace weir
