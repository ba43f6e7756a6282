// Following sequence numbers from any point of a run, in fixed memory.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include "common/wire/header.h"

namespace weir::inspect {

// Turns wire forms into numbers that count from 0. The first is taken to be in the first lap.
template <class Number>
class Unwrapper {
 public:
  int64_t peek(uint32_t wire_form) const {
    if (latest_) return latest_->nearest(wire_form).index();
    return static_cast<uint32_t>(wire_form - Number().wire());
  }
  int64_t follow(uint32_t wire_form) {
    latest_ = Number(peek(wire_form));
    return latest_->index();
  }

 private:
  std::optional<Number> latest_;
};

// Which of the latest numbers have been seen.
template <int64_t kSize>
class SeenWindow {
 public:
  bool contains(int64_t number) const {
    return number < end_ && number >= end_ - kSize && seen_[bit_of(number)];
  }
  bool is_highest(int64_t number) const { return number + 1 == end_; }

  // Whether it is new. One that has left the window is not, unless it is so far back that the
  // numbers must have jumped.
  bool add(int64_t number) {
    if (number >= end_ + kSize || number < end_ - kJump) {
      seen_.reset();
      end_ = number + 1;
    }
    for (; end_ <= number; ++end_) seen_[bit_of(end_)] = false;
    if (number < end_ - kSize || seen_[bit_of(number)]) return false;
    seen_[bit_of(number)] = true;
    return true;
  }

 private:
  static constexpr int64_t kJump = 16 * kSize;
  static size_t bit_of(int64_t number) { return static_cast<size_t>(number) % kSize; }

  std::bitset<size_t{kSize}> seen_;
  int64_t end_ = INT64_MIN / 2;
};

}  // namespace weir::inspect
