// What a rank keeps from earlier epochs for a replay: which chunks every rank is known to have, and
// copies of those that another rank may lack. The copies outlive the caller's buffers.
#pragma once

#include <map>
#include <vector>

#include "host/datapath/collective_queue.h"

namespace weir {

// What a result lacks.
struct Shortfall {
  uint16_t ranks = 0;
  Omission omission;
  bool has_own_rank = false;
};

struct Held {
  enum Kind : uint8_t {
    kSettled,  // every rank has the result, so no copy is needed
    kResult,   // `bytes` is the result
    kBare,     // this rank needs no result, and `bytes` is its contribution
    // A result that lacks ranks which it does not name. A replay of it could not tell them so, and
    // so it is written to the output only once all ranks have it.
    kProvisional,
    kNothing,  // a provisional result that the replay has discarded
  };

  Kind kind = kSettled;
  Shortfall shortfall;
  std::vector<uint8_t> bytes;
};

class ReplayBuffer {
 public:
  // Whether the collective was posted before the last change of plan.
  bool was_interrupted(CollectiveNumber collective) const { return collective < horizon_; }
  CollectiveNumber horizon() const { return horizon_; }
  bool is_empty() const { return held_.empty() && frontiers_.empty(); }

  // Null for a chunk that has had no result here.
  const Held* find(Position chunk, const ChunkLayout& chunk_layout) const {
    return was_interrupted(chunk.collective) ? look_up(chunk, chunk_layout) : nullptr;
  }

  void keep(Position chunk, Held held) { held_[chunk] = std::move(held); }
  // The chunk must be held. Cores may call this concurrently, each for the chunks of its own lanes.
  void replace(Position chunk, Held::Kind kind) { held_.at(chunk) = {kind}; }

  // Ends an epoch. `frontier` has each lane's first chunk that not every rank is known to have, and
  // `horizon` is the first collective that has not been posted.
  void close_epoch(const Plan& plan, std::vector<Position> frontier, CollectiveNumber horizon);

  // Every rank has all chunks before `limit`: writes their provisional results, and drops the
  // copies.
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
