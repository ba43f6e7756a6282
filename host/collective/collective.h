// One rank's part in one collective, and the queue of those that it has open.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/fixed_queue.h"
#include "common/base/time.h"
#include "common/wire/plan.h"

namespace weir {

// A ring through which a client streams tensors that the agent cannot reach. Positions count
// bytes from the start of the stream; a result replaces its input. The ring's size is a power of
// two, and each tensor starts on a multiple of kMaxPayloadBytes, so no chunk straddles its end.
struct Staging {
  uint8_t* ring = nullptr;
  uint64_t ring_bytes = 0;
  uint64_t start = 0;
};

struct Collective {
  Signature signature;
  Duration timeout{};
  // Either whole tensors, which may be the same one, or staging.
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  std::optional<Staging> staging;

  // An empty tensor starts past the padding of the one before, where nothing is ever staged.
  bool has_input_up_to(uint64_t offset, uint64_t staged) const {
    return !staging || offset == 0 || staging->start + offset <= staged;
  }

  uint8_t* output_at(uint64_t offset) const {
    if (!staging) return output + offset;
    return staging->ring + ((staging->start + offset) & (staging->ring_bytes - 1));
  }
  const uint8_t* input_at(uint64_t offset) const {
    return staging ? output_at(offset) : input + offset;
  }
};

struct OpenCollective : Collective {
  Time deadline = kNever;
  uint64_t chunks_left = 0;
};

// Collectives finish in the order that they were posted.
class CollectiveQueue {
 public:
  CollectiveNumber first() const { return first_; }
  CollectiveNumber end() const { return first_ + static_cast<int64_t>(open_.size()); }
  bool full() const { return open_.full(); }

  OpenCollective& operator[](CollectiveNumber number) {
    return open_[static_cast<size_t>(number - first_)];
  }
  const OpenCollective& operator[](CollectiveNumber number) const {
    return open_[static_cast<size_t>(number - first_)];
  }

  void push(const OpenCollective& collective) { open_.push(collective); }

  void retire_finished() {
    for (; !open_.empty() && open_.front().chunks_left == 0; ++first_) open_.pop();
  }

  // The client has filled its staging ring up to this position.
  uint64_t staged = 0;

 private:
  FixedQueue<OpenCollective> open_{kMaxOpenCollectives};
  CollectiveNumber first_;
};

}  // namespace weir
