// One rank's part in one collective, and the queue of those that it has open.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "common/base/check.h"
#include "common/base/copy.h"
#include "common/base/published.h"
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
  // Optional: a zeroed bitmap, in which a chunk's bit is set if this rank's part was forgiven.
  uint8_t* forgiven = nullptr;
};

struct OpenCollective : Collective {
  ChunkLayout chunk_layout;
  Time deadline = kNever;
  uint64_t chunks_left = 0;  // in this epoch

  // Both are empty if the rank has no such data for the chunk.
  ConstBytes input_of(uint64_t chunk, const ChunkRole& role) const {
    if (!role.input) return {};
    return {staging ? staging->at(chunk * chunk_layout.payload_bytes()) : input + *role.input,
            role.bytes};
  }
  Bytes output_of(uint64_t chunk, const ChunkRole& role) const {
    if (!role.output) return {};
    return {staging ? staging->at(chunk * chunk_layout.payload_bytes()) : output + *role.output,
            role.bytes};
  }

  void deliver(uint64_t chunk, const ChunkRole& role, ConstBytes result, bool is_left_out) const {
    uint8_t* const place = output_of(chunk, role).data();
    // In place, a rank's own part of a broadcast or an all-gather is there already.
    if (role.output && (signature.reduces() || place != input_of(chunk, role).data()))
      copy_payload(place, result);
    if (is_left_out && forgiven != nullptr) set_bit_atomically(forgiven[chunk / 8], chunk % 8);
  }
};

// Collectives finish in the order that they were posted. The latest finished ones are remembered,
// without their memory, since after a change of plan another rank may need them replayed.
class CollectiveQueue {
 public:
  // The oldest collective that lacks results in this epoch. It is before `first` only in a replay.
  CollectiveNumber unanswered() const { return unanswered_; }
  CollectiveNumber first() const { return first_; }
  CollectiveNumber end() const { return end_; }
  bool full() const { return end_ - first_ == kMaxOpenCollectives; }

  OpenCollective& operator[](CollectiveNumber number) { return ring_[place_of(number)]; }
  const OpenCollective& operator[](CollectiveNumber number) const {
    return ring_[place_of(number)];
  }

  void push(const OpenCollective& collective) {
    check(!full(), "the queue of collectives has room");
    (*this)[std::exchange(end_, end_ + 1)] = collective;
  }

  // Gives up the open collectives: from `live_end` on, their memory must not be touched again.
  void abandon() { live_end_ = std::min(live_end_, first_); }
  CollectiveNumber live_end() const { return live_end_; }

  bool remembers(CollectiveNumber number) const { return first_ - number <= kMaxOpenCollectives; }

  void replay_from(Position start) {
    unanswered_ = start.collective;
    for (CollectiveNumber number = unanswered_; number < end_; ++number) {
      (*this)[number].chunks_left =
          (*this)[number].chunk_layout.chunks() - std::exchange(start.chunk, 0);
    }
  }

  // Marks the collectives before `limit` as complete, when their results are known to be written.
  void finish_before(CollectiveNumber limit) {
    for (CollectiveNumber number = unanswered_; number < std::min(limit, end_); ++number) {
      (*this)[number].chunks_left = 0;
    }
  }

  // Updates a worker core's copy of the queue, which holds only the collectives that reach that
  // core.
  void follow(const CollectiveQueue& original) {
    unanswered_ = original.unanswered_;
    first_ = original.first_;
    end_ = original.end_;
    live_end_ = original.live_end_;
  }

  // Moves past the collectives that are complete, and returns the bytes of those newly finished.
  uint64_t retire_finished() {
    uint64_t bytes = 0;
    for (; unanswered_ < std::min(end_, live_end_) && (*this)[unanswered_].chunks_left == 0;
         ++unanswered_) {
      if (unanswered_ == first_)
        bytes += (*this)[std::exchange(first_, first_ + 1)].chunk_layout.bytes();
    }
    return bytes;
  }

  // The client has made its staging ring ready up to this position.
  uint64_t staged = 0;

 private:
  // Room for the open collectives, and as many finished ones. No rank finishes a collective that
  // another has not posted, so a replay never reaches further back.
  static constexpr size_t kRemembered = 2 * kMaxOpenCollectives;

  static size_t place_of(CollectiveNumber number) {
    return static_cast<size_t>(number.index()) % kRemembered;
  }

  std::array<OpenCollective, kRemembered> ring_;
  CollectiveNumber unanswered_;
  CollectiveNumber first_;
  CollectiveNumber end_;
  CollectiveNumber live_end_{INT64_MAX};
};

}  // namespace weir
