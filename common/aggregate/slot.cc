#include "common/aggregate/slot.h"

namespace weir {

std::optional<Drop> Slot::contribute(Rank child, const Header& header, Packet payload,
                                     SlotAccount& account, Buffers& buffers) {
  if (is_free() && !open(header, payload.size(), buffers)) return Drop::kNoBuffer;
  if (!awaits(child)) return Drop::kDuplicate;
  if (!matches(header, payload.size())) return Drop::kMismatch;

  seats_[child].declines_result = header.declines_result;
  if (!signature_.reduces()) {
    keep(child, header.contributors > 0, std::move(payload));
  } else if (!signature_.reproducible) {
    count(child, std::move(payload));
  } else if (child == turn()) {
    count(child, std::move(payload));
    count_parked(account);
  } else if (account.borrow(1)) {
    seats_[child] = {Seat::kParked, header.declines_result, std::move(payload)};
  } else {
    seats_[child].state = Seat::kRefused;
    return Drop::kOutOfTurn;
  }
  return {};
}

bool Slot::open(const Header& header, size_t payload_bytes, Buffers& buffers) {
  const Signature& signature = header.signature;
  if (signature.reduces() && !accumulator_.open(signature.type, signature.op, buffers))
    return false;
  phase_ = Phase::kFilling;
  counted_ = 0;
  contributors_ = 0;
  collective_ = header.collective;
  signature_ = signature;
  payload_bytes_ = payload_bytes;
  return true;
}

bool Slot::awaits(Rank child) const { return seats_[child].state < Seat::kParked; }

bool Slot::matches(const Header& header, size_t payload_bytes) const {
  if (header.collective != collective_ || header.signature != signature_) return false;
  return signature_.reduces() ? payload_bytes == payload_bytes_
                              : header.contributors + contributors_ <= 1;
}

void Slot::keep(Rank child, bool has_payload, Packet payload) {
  seats_[child].state = Seat::kCounted;
  if (has_payload) {
    result_ = SharedPayload(std::move(payload));
    ++contributors_;
  }
  if (++counted_ == seats_.size()) phase_ = Phase::kHolding;
}

void Slot::count(Rank child, Packet payload) {
  seats_[child].state = Seat::kCounted;
  ++contributors_;
  if (++counted_ < seats_.size()) {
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
