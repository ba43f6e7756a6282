// What a rank brings from earlier epochs to a replay: the chunks that every rank is known to have,
// and copies of those that another rank may lack. It outlasts the rank's own buffers.
#pragma once

#include <map>
#include <vector>

#include "host/datapath/collective.h"

namespace weir {

struct Held {
  enum Kind : uint8_t {
    kSettled,
    kResult,
    kBare,  // it needs no result, and `bytes` is its contribution
    // A result that lacks a forgiven contribution. Only its receiver knows whose, so no other rank
    // could be given it: it is written only once all are known to have it.
    kProvisional,
    kNothing,
  };

  Kind kind = kSettled;
  bool is_left_out = false;
  std::vector<uint8_t> bytes;
};

class ReplayBuffer {
 public:
  // Whether it was posted before the last change of plan.
  bool was_interrupted(CollectiveNumber collective) const { return collective < horizon_; }
  CollectiveNumber horizon() const { return horizon_; }
  bool is_empty() const { return held_.empty() && frontiers_.empty(); }

  // Null for a chunk that has had no result here.
  const Held* find(Position chunk, const ChunkLayout& chunk_layout) const {
    return was_interrupted(chunk.collective) ? look_up(chunk, chunk_layout) : nullptr;
  }

  void keep(Position chunk, Held held) { held_[chunk] = std::move(held); }
  // For a chunk that it holds. Cores may do this at once, each for the chunks of its own lanes.
  void replace(Position chunk, Held::Kind kind) { held_.at(chunk) = {kind}; }

  // Ends an epoch, with each of its lanes' first chunk that is not known to be stable.
  void close_epoch(const Plan& plan, std::vector<Position> frontier, CollectiveNumber horizon);

  // Every rank has all before this. Provisional results there are written.
  void settle_before(Position limit, CollectiveQueue& collectives, Rank rank);

 private:
  struct Frontier {
    Plan plan;
    std::vector<Position> lanes;
  };

  const Held* look_up(Position chunk, const ChunkLayout& chunk_layout) const;

  CollectiveNumber horizon_;
  Position settled_before_;
  std::vector<Frontier> frontiers_;
  std::map<Position, Held> held_;
};

}  // namespace weir
