// The collectives that a rank, or a host's leader, has open at its agent.
#pragma once

#include <array>
#include <utility>

#include "common/base/check.h"
#include "host/call/collective.h"

namespace weir {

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
