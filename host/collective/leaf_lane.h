// One lane at a rank: sends its share of each collective's chunks within credit, and writes the
// results back. One core owns it.
//
// It keeps no copy of what it sent. An input is overwritten only by its own result, and a chunk
// that has its result is never sent again.
#pragma once

#include <array>
#include <vector>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/collective/collective.h"

namespace weir {

class LeafLane {
 public:
  LeafLane(const Plan& plan, uint16_t lane, Rank rank, const Route& parent,
           CollectiveQueue& collectives, Ports& ports);

  // Takes, in order, each collective that has a chunk on this lane.
  void add(CollectiveNumber collective);

  // From here on it only acknowledges, so that its parent learns what it has.
  void stop() { has_stopped_ = true; }

  void receive(const Message& message, Time now);

  // Returns the next deadline.
  Time transmit(Time now);

  // The index in this collective below which the lane has written all its results.
  uint64_t delivered_chunks(CollectiveNumber collective) const;

  ChunkNumber next_chunk() const { return next_; }
  const Connection& connection() const { return connection_; }

 private:
  // The collectives that reach the lane are its visits, and are counted from zero.
  using Visit = uint64_t;

  struct Chunk {
    Visit visit = 0;
    uint64_t index = 0;  // in its collective
    bool has_result = false;
    bool is_requested = false;
    bool is_forgivable = false;  // it went once, with budget left, and is not known to be lost
  };

  struct Visitor {
    CollectiveNumber collective;
    uint64_t budget = 0;  // how many more of its chunks the root will probably forgive
  };

  Chunk& chunk_at(ChunkNumber number) { return chunks_[position(number)]; }
  size_t position(ChunkNumber number) const {
    return static_cast<size_t>(number.index()) & (chunks_.size() - 1);
  }
  CollectiveNumber collective_of(Visit visit) const {
    return visits_[visit % visits_.size()].collective;
  }
  uint64_t& budget_of(Visit visit) { return visits_[visit % visits_.size()].budget; }
  bool is_open(Visit visit) const;
  bool is_waiting(ChunkNumber number) const;

  std::optional<Drop> take_result(const Message& message);
  bool is_result_for(const Chunk& chunk, const ChunkRole& role, const Message& message) const;
  bool spend_budget_on(Chunk& chunk);
  void take_request(const Header& header);

  void resend(Item item, Time now);
  void send_requested(Time now);
  bool send_new_chunks(Time now);
  size_t send_chunk(ChunkNumber number, Time now);
  void report_loss(ChunkNumber number, Time now);
  void announce(Visit visit, Time now);
  Header header_for(Kind kind) const;
  Header header_for(Kind kind, Visit visit) const;

  Plan plan_;
  uint16_t lane_;
  Rank rank_;
  CollectiveQueue& collectives_;
  Ports& ports_;
  Connection connection_;
  std::vector<Chunk> chunks_;
  std::array<Visitor, kMaxOpenCollectives> visits_;

  ChunkNumber mark_;  // every result below it is written
  ChunkNumber mark_told_;
  ChunkNumber next_;
  ChunkNumber credit_;
  size_t awaited_results_ = 0;
  Visit visit_count_ = 0;
  Visit announced_ = 0;
  Chunk unsent_;  // what `next_` will be
  bool has_requests_ = false;
  bool has_stopped_ = false;
};

}  // namespace weir
