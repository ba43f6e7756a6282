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

  // Also takes the rest of the packet's run.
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
  // Counts the collectives that have chunks on this lane, from zero.
  using OpNumber = uint64_t;

  // One collective's part on this lane.
  struct LaneOp {
    Position unsent;
    bool is_forgivable = false;
    uint64_t budget = 0;  // how many more of its chunks its parent will probably forgive
  };

  LaneOp& op_at(OpNumber op) { return ops_[op % ops_.size()]; }
  const LaneOp& op_at(OpNumber op) const { return ops_[op % ops_.size()]; }
  CollectiveNumber collective_of(OpNumber op) const { return op_at(op).unsent.collective; }
  bool is_open(OpNumber op) const;
  bool is_staged(Position position) const;
  std::optional<Position> first_unsent() const;

  void take_credit(const Header& header);
  void take_and_acknowledge(RxPacket& packet, Time now);
  std::optional<Drop> take_result(const RxPacket& packet);
  bool spend_budget_on(SentChunks::Chunk& chunk);
  void request(ChunkNumber number);

  void resend(Item item, Time now);
  void send_requested(Time now);
  void wait_for_turn(Time now);
  bool send_new_chunks(Time now);
  ChunkNumber take_next_chunk();
  uint8_t take_empty_chunks(OpNumber op);
  void send_new_chunk(ChunkNumber number, uint8_t empty_chunks, std::optional<Connection::Run>& run,
                      Time now);
  size_t send_chunk(ChunkNumber number, uint8_t empty_chunks, Envelope& envelope, Time now);
  void send_halves(ChunkNumber number, Envelope& first, ConstBytes sums, Time now);
  void report_loss(ChunkNumber number, Time now);
  void announce(OpNumber op, Time now);
  void send_announcement(CollectiveNumber collective, Time now);
  void send_mark_if_due(bool is_starved, Time now);
  Header header_for(Kind kind) const;
  Header header_for(Kind kind, OpNumber op) const;

  Plan plan_;
  uint16_t lane_;
  bool announces_;
  CollectiveQueue& collectives_;
  const ReplayBuffer& replay_buffer_;
  Ports& ports_;
  Connection connection_;
  SentChunks sent_;
  std::array<LaneOp, kMaxOpenCollectives> ops_;

  FixedQueue<CollectiveNumber> unannounced_{1};
  ChunkNumber watermark_told_;
  ChunkNumber awaited_told_;
  ChunkNumber reach_told_;
  ChunkNumber credit_;
  Duration turn_{};         // in an incast, how long its first chunk waits
  ChunkNumber waited_for_;  // one past the last chunk that did
  OpNumber op_count_ = 0;
  OpNumber announced_ = 0;
  OpNumber sending_ = 0;
  uint8_t generation_ = 0;
  bool has_requests_ = false;
  bool is_leaving_ = false;
};

}  // namespace weir
