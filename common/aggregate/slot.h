// The place where one chunk is combined and its result kept: free, then filling, then holding.
// It counts each child once, or forgives it. In reproducible mode it adds them in rank order. For
// a collective that combines nothing, the result is the one payload that comes, if any.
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

  // Opens a free slot for the header's collective, or says why the slot is not for it.
  std::optional<Drop> claim(const Header& header, Buffers& buffers);

  // Takes a contribution that has claimed the slot, or says why not. An early one waits in a spare
  // slot from `account`; without a spare it is refused, and asked for when its turn comes. One that
  // was forgiven is still welcome until there is a result.
  std::optional<Drop> contribute(Rank child, const Header& header, Packet payload,
                                 SlotAccount& account);

  // For a child that the slot `has_no_word_from`. False if nobody else is left to contribute.
  bool forgive(Rank child, bool declines_result, Buffers& buffers);
  void refuse(Rank child) { seats_[child].state = Seat::kRefused; }

  bool is_free() const { return phase_ == Phase::kFree; }
  bool has_result() const { return phase_ == Phase::kHolding; }
  bool awaits(Rank child) const { return seats_[child].state < Seat::kForgiven; }
  bool has_no_word_from(Rank child) const { return seats_[child].state == Seat::kEmpty; }
  bool has_forgiven(Rank child) const { return seats_[child].state == Seat::kForgiven; }
  bool is_declined_by(Rank child) const { return seats_[child].declines_result; }

  // The child that reproducible mode adds next.
  Rank turn() const { return counted_; }
  bool must_ask(Rank child) const;
  void note_asked(Rank child) { seats_[child].state = Seat::kAsked; }

  const SharedPayload& result() const { return result_; }
  const Signature& signature() const { return signature_; }
  uint32_t collective() const { return collective_; }
  uint16_t contributors() const { return contributors_; }
  uint16_t forgiven() const { return forgiven_; }

  // For a slot that holds its result.
  void clear();

 private:
  enum class Phase : uint8_t { kFree, kFilling, kHolding };

  struct Seat {
    enum State : uint8_t { kEmpty, kRefused, kAsked, kForgiven, kParked, kCounted };
    State state = kEmpty;
    bool declines_result = false;
    Packet parked;
  };

  bool fits(const Header& header, size_t payload_bytes);
  void keep(Rank child, bool has_payload, Packet payload);
  void count(Rank child, Packet payload);
  void count_parked(SlotAccount& account);
  void finish(Packet spare);

  Phase phase_ = Phase::kFree;
  uint16_t counted_ = 0;
  uint16_t contributors_ = 0;
  uint16_t forgiven_ = 0;
  uint32_t collective_ = 0;
  std::optional<size_t> payload_bytes_;
  Signature signature_;
  Accumulator accumulator_;
  SharedPayload result_;
  std::vector<Seat> seats_;
};

}  // namespace weir
