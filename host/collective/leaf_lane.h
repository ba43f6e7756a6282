// One lane at a rank: sends its share of each collective's chunks within credit, and writes the
// results back. One core owns it.
//
// It keeps no copy of what it sent. An input is overwritten only by its own result, and a chunk
// that has its result is never sent again.
#pragma once

#include <vector>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/collective/collective.h"

namespace weir {

class LeafLane {
 public:
  LeafLane(const Plan& plan, uint16_t lane, const Route& parent, CollectiveQueue& collectives,
           Ports& ports);

  void receive(const Message& message, Time now);

  // Returns the next deadline.
  Time transmit(Time now);

  // Whether `transmit` stopped at its burst's end, with more that it could send now.
  bool has_more() const { return has_more_; }

  // The offset in this collective below which the lane has written all its results.
  uint64_t delivered_bytes(CollectiveNumber collective) const;

 private:
  struct Chunk {
    CollectiveNumber collective;
    uint64_t offset = 0;
    bool has_result = false;
    bool is_requested = false;
  };

  Chunk& chunk_at(ChunkNumber number) { return chunks_[position(number)]; }
  size_t position(ChunkNumber number) const {
    return static_cast<size_t>(number.index()) & (chunks_.size() - 1);
  }
  bool is_waiting(ChunkNumber number) const;

  std::optional<Drop> take_result(const Message& message);
  void take_request(const Header& header);

  void resend(Item item, Time now);
  void send_requested(Time now);
  void send_new_chunks(Time now);
  bool find_next_chunk();
  void send_chunk(ChunkNumber number, Time now);
  void announce(CollectiveNumber collective, Time now);
  Header header_for(Kind kind) const;

  Plan plan_;
  uint16_t lane_;
  CollectiveQueue& collectives_;
  Ports& ports_;
  Connection connection_;
  std::vector<Chunk> chunks_;

  ChunkNumber mark_;  // every result below it is written
  ChunkNumber mark_told_;
  ChunkNumber next_;
  ChunkNumber credit_;
  CollectiveNumber next_collective_;
  uint64_t next_offset_;
  CollectiveNumber announced_;
  bool has_requests_ = false;
  bool has_more_ = false;
};

}  // namespace weir
