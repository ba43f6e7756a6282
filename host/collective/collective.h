// One rank's part in one collective, and the queue of those that it has open.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/fixed_queue.h"
#include "common/base/time.h"
#include "common/wire/plan.h"

namespace weir {

// A ring through which a client streams tensors that the agent cannot reach. Positions count bytes
// from the start of the stream. A collective's chunks lie there in order, a payload apart, whether
// or not this rank has data for them, and a result replaces its input. The ring's size and each
// start are multiples of kMaxPayloadBytes, so no chunk straddles its end.
struct Staging {
  uint8_t* ring = nullptr;
  uint64_t ring_bytes = 0;  // a power of two
  uint64_t start = 0;

  uint8_t* at(uint64_t offset) const { return ring + ((start + offset) & (ring_bytes - 1)); }
};

struct Collective {
  Signature signature;
  Duration timeout{};
  // Either whole buffers, which may be in place, or staging.
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  std::optional<Staging> staging;
  // If set, a zeroed bit for each chunk, which is raised if this rank's was forgiven.
  uint8_t* forgiven = nullptr;
};

struct OpenCollective : Collective {
  Cut cut;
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

  // Returns the bytes of those that it retired.
  uint64_t retire_finished() {
    uint64_t bytes = 0;
    for (; !open_.empty() && open_.front().chunks_left == 0; ++first_) {
      bytes += open_.pop().cut.bytes();
    }
    return bytes;
  }

  // The client has made its staging ring ready up to this position.
  uint64_t staged = 0;

 private:
  FixedQueue<OpenCollective> open_{kMaxOpenCollectives};
  CollectiveNumber first_;
};

}  // namespace weir
