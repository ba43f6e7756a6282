// A lane's chunks in the order that they got their results. Each child has a cursor into it. It
// keeps one span of them, since a slot is freed only once every child has its result.
#pragma once

#include <bit>
#include <vector>

#include "common/aggregator/slot.h"

namespace weir {

class ResultLog {
 public:
  struct Entry {
    ChunkNumber chunk;
    // Null for a bare result. It is valid while a child lacks the result.
    const SharedPayload* payload = nullptr;
    bool has_previous_header = false;  // for every child, apart from the chunk number
    bool is_declined_by_any = false;
  };

  explicit ResultLog(size_t span_chunks)
      : entries_(std::bit_ceil(span_chunks)), mask_(entries_.size() - 1) {}

  uint64_t end() const { return end_; }
  const Entry& operator[](uint64_t position) const { return entries_[position & mask_]; }

  void add(ChunkNumber chunk, const Slot& slot) {
    const Shape shape{slot.signature(), slot.collective(), slot.contributors(), slot.replay_state(),
                      slot.forgiven() == 0 && !slot.omission()};
    const bool has_previous_header = shape.is_same_for_all && shape == last_shape_;
    if (!has_previous_header) last_shape_ = shape;
    entries_[end_++ & mask_] = {chunk, slot.payload(), has_previous_header,
                                slot.is_declined_by_any()};
  }

 private:
  // What a result's header says, apart from its chunk number.
  struct Shape {
    Signature signature;
    uint32_t collective = 0;
    uint16_t contributors = 0;
    ReplayState replay_state{};
    bool is_same_for_all = false;

    bool operator==(const Shape&) const = default;
  };

  std::vector<Entry> entries_;
  size_t mask_;
  uint64_t end_ = 0;
  Shape last_shape_;
};

}  // namespace weir
