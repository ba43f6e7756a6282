// One lane at a rank, for one epoch: sends its share of each collective's chunks within credit, and
// takes their answers. One core owns it.
#pragma once

#include <array>

#include "common/transport/connection.h"
#include "host/datapath/sent_chunks.h"

namespace weir {

struct LaneParent {
  Route route;
  bool hears_announcements = false;  // the first lane of a tree speaks for all of them
};

class LeafLane {
 public:
  LeafLane(const Plan& plan, uint16_t lane, Rank rank, const LaneParent& parent,
           CollectiveQueue& collectives, ReplayBuffer& replay_buffer, Ports& ports);

  // Takes, in order, each collective that has a chunk on this lane, and its first one there.
  void add(Position first);

  // For lane 0, which must hear of a collective even if that has no chunk here. Such a collective
  // can finish first, so the lane takes no later one that could make the rank forget it.
  void announce_only(CollectiveNumber collective) { unannounced_.push_growing(collective); }
  bool can_take(CollectiveNumber collective) const;

  // From here on it asks to be told when all that it has is stable.
  void prepare_to_leave() { is_leaving_ = plan_.may_change; }

  void receive(RxPacket& packet, Time now);

  // Returns the next deadline.
  Time transmit(Time now);

  // After `transmit`: whether it waits for a port or for staging, rather than for a frame or time.
  bool is_blocked() const;

  // Empty if there is none in the collectives that it has been given.
  std::optional<Position> first_unstable() const;
  std::optional<Position> first_unwritten() const;

  SentChunks& sent() { return sent_; }
  const SentChunks& sent() const { return sent_; }
  const Connection& connection() const { return connection_; }

 private:
  // The collectives that reach the lane are its visits, and are counted from zero.
  using LaneOp = uint64_t;

  struct Visitor {
    Position unsent;
    uint64_t budget = 0;  // how many more of its chunks the root will probably forgive
  };

  Visitor& visitor(LaneOp visit) { return visits_[visit % visits_.size()]; }
  const Visitor& visitor(LaneOp visit) const { return visits_[visit % visits_.size()]; }
  CollectiveNumber collective_of(LaneOp visit) const { return visitor(visit).unsent.collective; }
  bool is_open(LaneOp visit) const;
  bool is_staged(Position position) const;
  std::optional<Position> first_unsent() const;

  void take_credit(const Header& header);
  std::optional<Drop> take_result(const RxPacket& packet);
  bool spend_budget_on(SentChunks::Chunk& chunk);
  void request(ChunkNumber number);

  void resend(Item item, Time now);
  void send_requested(Time now);
  bool send_new_chunks(Time now);
  size_t send_chunk(ChunkNumber number, Time now);
  void report_loss(ChunkNumber number, Time now);
  void announce(LaneOp visit, Time now);
  void send_announcement(CollectiveNumber collective, Time now);
  void ask_for_stable_watermark(Time now);
  Header header_for(Kind kind) const;
  Header header_for(Kind kind, LaneOp visit) const;

  Plan plan_;
  uint16_t lane_;
  bool announces_;
  CollectiveQueue& collectives_;
  const ReplayBuffer& replay_buffer_;
  Ports& ports_;
  Connection connection_;
  SentChunks sent_;
  std::array<Visitor, kMaxOpenCollectives> visits_;

  FixedQueue<CollectiveNumber> unannounced_{1};
  ChunkNumber watermark_told_;
  ChunkNumber awaited_told_;
  ChunkNumber credit_;
  LaneOp visit_count_ = 0;
  LaneOp announced_ = 0;
  LaneOp sending_ = 0;
  uint8_t generation_ = 0;
  bool has_requests_ = false;
  bool is_leaving_ = false;
};

}  // namespace weir
