#include "common/aggregate/slot.h"

namespace weir {

std::optional<Drop> Slot::claim(const Header& header, Buffers& buffers) {
  if (!is_free()) {
    if (header.collective == collective_ && header.signature == signature_) return {};
    return Drop::kMismatch;
  }
  if (header.signature.reduces() && !accumulator_.open(header.signature, buffers)) {
    return Drop::kNoBuffer;
  }
  phase_ = Phase::kFilling;
  counted_ = contributors_ = forgiven_ = 0;
  collective_ = header.collective;
  signature_ = header.signature;
  payload_bytes_.reset();
  return {};
}

std::optional<Drop> Slot::contribute(Rank child, const Header& header, Packet payload,
                                     SlotAccount& account) {
  if (has_result() || seats_[child].state >= Seat::kParked) return Drop::kDuplicate;
  if (!fits(header, payload.size())) return Drop::kMismatch;

  if (has_forgiven(child)) --forgiven_;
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
    refuse(child);
    return Drop::kOutOfTurn;
  }
  return {};
}

bool Slot::fits(const Header& header, size_t payload_bytes) {
  if (!signature_.reduces()) return header.contributors + contributors_ <= 1;
  if (!payload_bytes_) payload_bytes_ = payload_bytes;
  return payload_bytes_ == payload_bytes;
}

bool Slot::forgive(Rank child, bool declines_result, Buffers& buffers) {
  if (forgiven_ + 1U == seats_.size()) return false;
  const bool is_last = counted_ + forgiven_ + 1U == seats_.size();
  Packet spare;
  if (is_last && signature_.widens()) {
    spare = buffers.allocate();
    if (!spare) return false;
  }
  seats_[child] = {Seat::kForgiven, declines_result};
  ++forgiven_;
  if (is_last) finish(std::move(spare));
  return true;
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
  contributors_ = ++counted_;
  Packet spare = accumulator_.add(std::move(payload));
  if (size_t{counted_} + forgiven_ == seats_.size()) finish(std::move(spare));
}

void Slot::finish(Packet spare) {
  const auto ranks = static_cast<uint32_t>(seats_.size());
  result_ = SharedPayload(accumulator_.finish(signature_, ranks, std::move(spare)));
  phase_ = Phase::kHolding;
}

void Slot::count_parked(SlotAccount& account) {
  while (!has_result() && seats_[turn()].state == Seat::kParked) {
    count(turn(), std::move(seats_[turn()].parked));
    account.give_back(1);
  }
}

bool Slot::must_ask(Rank child) const {
  return seats_[child].state == Seat::kRefused && (!signature_.reproducible || child == turn());
}

void Slot::clear() {
  phase_ = Phase::kFree;
  result_ = {};
  for (Seat& seat : seats_) seat.state = Seat::kEmpty;
}

}  // namespace weir
