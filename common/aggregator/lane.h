// One lane at an aggregator: takes contributions from its children, and sends them results and
// credit. The root makes the results, and any other gets them from its parent. One core owns it.
#pragma once

#include <vector>

#include "common/aggregator/lane_view.h"
#include "common/aggregator/loss_account.h"
#include "common/aggregator/parent_edge.h"
#include "common/aggregator/window.h"
#include "common/transport/connection.h"
#include "common/transport/group_key.h"
#include "common/wire/endpoint.h"

namespace weir {

class Lane {
 public:
  Lane(const Plan& plan, uint16_t lane, const Vertex& vertex, std::unique_ptr<SlotAccount> account,
       Ports& ports);

  // Returns whether the child's frame is authentic, fresh, and to be received.
  bool open(Rank child, RxPacket& packet);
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
    return starved_ || !ready_.empty() || (parent_ && parent_->is_blocked());
  }

  // Whether its children have left results unconfirmed, while others wanted the slots, for longer
  // than a controller waits for a silent one. No true agent does that.
  bool is_hoarding() const { return stalls_with_results_ >= 20; }
  // Whether a child still lacks a result of an earlier collective, given that all those exist.
  bool owes_results_before(CollectiveNumber collective) const;
  std::optional<Rank> child_cut_off() const;
  bool is_parent_cut_off() const { return parent_ && parent_->is_cut_off(); }

  // The children that hold up the oldest chunk.
  std::vector<Rank> laggards() const;
  LaneView view() const;
  const Window& window() const { return window_; }

 private:
  struct Child {
    Connection connection;
    ChunkNumber watermark;     // it has every result below this
    ChunkNumber credit_told;   // in an item that must arrive
    ChunkNumber stable_told;   // likewise
    ChunkNumber awaited;       // it waits to hear that the stable watermark has come this far
    ChunkNumber gaps_checked;  // below this
    LossAccount losses;
    uint64_t results_sent = 0;
    bool knows_generation = true;
    bool is_ready = false;
    bool needs_only_room = false;  // and has not been woken since
    bool is_owed_requests = false;
    bool is_retired = false;
  };

  bool advance_watermark(Child& child, uint32_t wire_watermark);
  std::optional<Drop> take(Rank child, RxPacket& packet);
  std::optional<Drop> contribute(Rank child, ChunkNumber chunk, RxPacket& packet);
  void take_loss(Rank child, ChunkNumber chunk, const Header& header);
  void forgive_gaps(Rank child, ChunkNumber latest, uint32_t collective);
  bool forgive(Rank child, ChunkNumber chunk, bool declines_result);
  void note_filled(ChunkNumber chunk);
  void publish(ChunkNumber chunk);
  void await(Child& child, uint32_t wire_watermark);
  ChunkNumber parents_credit() const {
    return parent_ ? parent_->credit() : ChunkNumber(INT64_MAX);
  }
  Time watch_for_stall(Time now);
  void take_back();
  void refund_losses(const Slot& emptied);
  void ask(Rank child);
  void wake(Rank child);
  void wake_all();
  void wake_those_due(Time now);

  // Returns whether the child has been sent all that it is owed.
  bool serve(Rank rank, Time now);
  void resend(Rank rank, Item item, Time now);
  void send_requests(Rank rank, Time now);
  bool send_result(Rank rank, ChunkNumber chunk, Time now);
  void send_item(Child& child, Kind kind, ChunkNumber chunk, Time now);
  void note_told(Child& child) const;
  // Every rank of the job has every result below it.
  ChunkNumber stable_watermark() const {
    return parent_ ? parent_->stable_watermark() : window_.stable_watermark();
  }
  Header header_for(Kind kind, ChunkNumber chunk) const;
  ChunkNumber& finished(uint64_t position) { return finished_[position & (finished_.size() - 1)]; }

  Plan plan_;
  uint16_t lane_;
  Ports& ports_;
  Window window_;
  std::optional<ParentEdge> parent_;
  std::vector<Child> children_;
  std::unique_ptr<GroupKey> group_key_;  // if results are sealed for several children
  size_t live_children_;

  // The latest chunks in the order that they finished; each child has a cursor into it.
  std::vector<ChunkNumber> finished_;
  uint64_t finished_count_ = 0;

  // Only these children are visited, so the cost of a packet does not grow with their number.
  std::vector<Rank> ready_;
  std::vector<Time> deadlines_;  // by child
  ChunkNumber awaited_;          // by any child
  ChunkNumber stable_served_;
  uint8_t generation_ = 0;
  ChunkNumber watched_watermark_;
  Time next_watch_{};
  unsigned stalls_with_results_ = 0;
  bool all_ready_ = false;
  bool starved_ = false;
  Time deadline_ = kNever;
};

}  // namespace weir
