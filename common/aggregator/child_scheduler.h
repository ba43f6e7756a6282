// Decides which of a lane's children to serve in a turn: those that were woken, whose timer has
// expired, or that wait for room on a port. So a packet's cost does not grow with their number.
#pragma once

#include <span>
#include <vector>

#include "common/aggregator/child_edge.h"

namespace weir {

class ChildScheduler {
 public:
  // Roots in different agents pass different values for `first`, the child that they serve first,
  // so that no link has all their results at once.
  ChildScheduler(size_t children, size_t first);

  void wake(Rank child);
  void wake_all();

  // Lets each ready child transmit, and returns the next deadline.
  Time serve(std::span<ChildEdge> children, ChunkNumber stable, Counters& counters, Time now);
  // After `serve`: whether a child waits for room on a port.
  bool is_blocked() const { return !ready_.empty(); }

 private:
  struct State {
    Time deadline = kNever;
    bool is_ready = false;
    bool needs_only_room = false;  // and has not been woken since
  };

  Rank child_at(size_t turn) const { return static_cast<Rank>((first_ + turn) % states_.size()); }
  void wake_expired(Time now);

  size_t first_;
  std::vector<State> states_;
  std::vector<Rank> ready_;
  Time deadline_ = kNever;
  bool is_all_ready_ = false;
};

}  // namespace weir
