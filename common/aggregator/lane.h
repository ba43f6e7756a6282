// One lane at an aggregator: takes contributions from its children, and sends them results and
// credit. The root makes the results, and any other gets them from its parent. One core owns it.
#pragma once

#include <vector>

#include "common/aggregator/child_scheduler.h"
#include "common/aggregator/loss_bound.h"
#include "common/aggregator/parent_edge.h"
#include "common/aggregator/stall_watch.h"

namespace weir {

class Lane {
 public:
  Lane(const Plan& plan, uint16_t number, const Vertex& vertex,
       std::unique_ptr<SlotAccount> account, Ports& ports);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  // Returns whether the child's frame is authentic, fresh, and to be received.
  bool open(Rank child, RxPacket& packet);
  // These two also take the rest of the packet's run.
  void receive(Rank child, RxPacket& packet, Time now);
  void receive_from_parent(RxPacket& packet, Time now);

  void add_demand(const Agreed& call);
  bool can_announce() const { return !parent_ || parent_->can_announce(); }
  void announce(const Agreed& call);
  // Stops waiting for a child to confirm results.
  void retire(Rank child);

  // Returns the next deadline.
  Time transmit(Time now);
  // Whether `transmit` has work that waits for room on a port or for slots, rather than for time.
  bool is_blocked() const {
    return is_starved_ || scheduler_.is_blocked() || (parent_ && parent_->is_blocked());
  }

  // For reports: see lane_report.h.
  const Plan& plan() const { return plan_; }
  uint16_t number() const { return number_; }
  const Window& window() const { return window_; }
  std::span<const ChildEdge> children() const { return children_; }
  bool is_hoarding_for(Duration limit) const { return stall_watch_.is_hoarding_for(limit); }
  bool is_parent_silent_for(Duration limit) const {
    return parent_ && parent_->is_silent_for(limit);
  }

 private:
  void add_followers(Rank child, RxPacket& packet, Time now);
  bool add_follower(Rank child, ChunkNumber chunk, RxPacket& packet);
  void take_and_acknowledge(Rank child, RxPacket& packet, Time now);
  std::optional<Drop> take(Rank child, RxPacket& packet);
  std::optional<Drop> contribute(Rank child, ChunkNumber chunk, RxPacket& packet);
  void take_loss(Rank child, ChunkNumber chunk, const Header& header);
  void ask(Rank child);
  void note_filled(ChunkNumber chunk);
  void publish(ChunkNumber chunk);
  void release_confirmed();
  void take_back();

  ChunkNumber parents_credit() const {
    return parent_ ? parent_->credit() : ChunkNumber(INT64_MAX);
  }
  // Every rank of the job has every result below it.
  ChunkNumber stable_watermark() const {
    return parent_ ? parent_->stable_watermark() : window_.stable_watermark();
  }

  Plan plan_;
  uint16_t number_;
  Counters& counters_;
  Window window_;
  ResultLog results_;
  std::unique_ptr<GroupKey> group_key_;
  std::vector<ChildEdge> children_;
  size_t slowest_children_ = 0;  // live ones at the window's stable watermark; 0 if not known
  ChildScheduler scheduler_;
  LossBound loss_bound_;
  StallWatch stall_watch_;
  ChunkNumber awaited_;        // the highest stable watermark that a child waits to hear of
  ChunkNumber stable_served_;  // the stable watermark in the last turn
  bool is_starved_ = false;    // of slots
  std::optional<ParentEdge> parent_;
};

}  // namespace weir
