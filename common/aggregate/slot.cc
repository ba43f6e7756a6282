#include "common/aggregate/slot.h"

namespace weir {

std::optional<Drop> Slot::contribute(Rank child, const Header& header, Packet payload,
                                     SlotAccount& account, Buffers& buffers) {
  if (is_free()) {
    if (!accumulator_.open(header.signature.type, header.signature.op, buffers)) {
      return Drop::kNoBuffer;
    }
    phase_ = Phase::kFilling;
    collective_ = header.collective;
    signature_ = header.signature;
    payload_bytes_ = payload.size();
  }
  if (!awaits(child)) return Drop::kDuplicate;
  if (!matches(header, payload.size())) return Drop::kMismatch;

  if (!signature_.reproducible) {
    count(child, std::move(payload));
  } else if (child == turn()) {
    count(child, std::move(payload));
    count_parked(account);
  } else if (account.borrow(1)) {
    seats_[child] = {Seat::kParked, std::move(payload)};
  } else {
    seats_[child].state = Seat::kRefused;
    return Drop::kOutOfTurn;
  }
  return {};
}

bool Slot::awaits(Rank child) const { return seats_[child].state < Seat::kParked; }

bool Slot::matches(const Header& header, size_t payload_bytes) const {
  return header.collective == collective_ && header.signature == signature_ &&
         payload_bytes == payload_bytes_;
}

void Slot::count(Rank child, Packet payload) {
  seats_[child].state = Seat::kCounted;
  if (accumulator_.contributors() + 1 < seats_.size()) {
    accumulator_.add(std::move(payload));
    return;
  }
  result_ = SharedPayload(accumulator_.finish(std::move(payload)));
  phase_ = Phase::kHolding;
}

void Slot::count_parked(SlotAccount& account) {
  while (!has_result() && seats_[turn()].state == Seat::kParked) {
    count(turn(), std::move(seats_[turn()].parked));
    account.give_back(1);
  }
}

std::optional<Rank> Slot::child_to_ask() const {
  if (phase_ != Phase::kFilling || seats_[turn()].state != Seat::kRefused) return {};
  return turn();
}

void Slot::clear() {
  phase_ = Phase::kFree;
  result_ = {};
  for (Seat& seat : seats_) seat.state = Seat::kEmpty;
}

}  // namespace weir
