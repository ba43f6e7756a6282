// A lane's chunks in the order that they got their results. Each child has a cursor into it. It
// keeps one window of them, since a slot is freed only once every child has its result.
#pragma once

#include <bit>
#include <vector>

#include "common/aggregator/slot.h"

namespace weir {

class ResultLog {
 public:
  struct Entry {
    ChunkNumber chunk;
    // Set if every child gets this payload, under the same header as the previous entry's. It is
    // valid while a child lacks the result.
    const SharedPayload* like_previous = nullptr;
  };

  explicit ResultLog(size_t window_chunks)
      : entries_(std::bit_ceil(window_chunks)), mask_(entries_.size() - 1) {}

  uint64_t end() const { return end_; }
  const Entry& operator[](uint64_t position) const { return entries_[position & mask_]; }

  void add(ChunkNumber chunk, const Slot& slot) {
    const Shape shape{slot.signature(), slot.collective(), slot.contributors(), slot.replay_state(),
                      slot.is_same_for_all() ? slot.payload()->size() : 0};
    const bool is_like_previous = shape.payload_bytes > 0 && shape == last_shape_;
    if (!is_like_previous) last_shape_ = shape;
    entries_[end_++ & mask_] = {chunk, is_like_previous ? slot.payload() : nullptr};
  }

 private:
  // What a result's header says, apart from its chunk number.
  struct Shape {
    Signature signature;
    uint32_t collective = 0;
    uint16_t contributors = 0;
    ReplayState replay_state{};
    size_t payload_bytes = 0;  // zero if the children's frames differ

    bool operator==(const Shape&) const = default;
  };

  std::vector<Entry> entries_;
  size_t mask_;
  uint64_t end_ = 0;
  Shape last_shape_;
};

}  // namespace weir
