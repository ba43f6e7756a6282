// The place where one chunk is combined and its result kept: free, then filling, then holding.
// It counts each child once. In reproducible mode it adds them in rank order. For a collective
// that combines nothing, the result is the one payload that comes, if any.
#pragma once

#include <optional>
#include <vector>

#include "common/aggregate/accumulator.h"
#include "common/aggregate/slot_account.h"
#include "common/base/rank.h"
#include "common/wire/route.h"

namespace weir {

class Slot {
 public:
  explicit Slot(size_t children) : seats_(children) {}

  // Takes a contribution, or says why not. An early one waits in a spare slot from `account`;
  // without a spare it is refused, and `child_to_ask` names its sender when the turn comes.
  std::optional<Drop> contribute(Rank child, const Header& header, Packet payload,
                                 SlotAccount& account, Buffers& buffers);

  bool is_free() const { return phase_ == Phase::kFree; }
  bool has_result() const { return phase_ == Phase::kHolding; }
  bool awaits(Rank child) const;
  bool is_declined_by(Rank child) const { return seats_[child].declines_result; }
  std::optional<Rank> child_to_ask() const;
  void note_asked(Rank child) { seats_[child].state = Seat::kAsked; }

  const SharedPayload& result() const { return result_; }
  const Signature& signature() const { return signature_; }
  uint32_t collective() const { return collective_; }
  uint16_t contributors() const { return contributors_; }

  // For a slot that holds its result.
  void clear();

 private:
  enum class Phase : uint8_t { kFree, kFilling, kHolding };

  struct Seat {
    enum State : uint8_t { kEmpty, kRefused, kAsked, kParked, kCounted };
    State state = kEmpty;
    bool declines_result = false;
    Packet parked;
  };

  bool open(const Header& header, size_t payload_bytes, Buffers& buffers);
  bool matches(const Header& header, size_t payload_bytes) const;
  Rank turn() const { return counted_; }
  void keep(Rank child, bool has_payload, Packet payload);
  void count(Rank child, Packet payload);
  void count_parked(SlotAccount& account);

  Phase phase_ = Phase::kFree;
  uint16_t counted_ = 0;
  uint16_t contributors_ = 0;
  uint32_t collective_ = 0;
  size_t payload_bytes_ = 0;
  Signature signature_;
  Accumulator accumulator_;
  SharedPayload result_;
  std::vector<Seat> seats_;
};

}  // namespace weir
