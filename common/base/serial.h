// Sequence numbers: 64 bits in memory, where they never wrap, and their low bits on the wire.
#pragma once

#include <compare>
#include <cstdint>

namespace weir {

template <class Tag, unsigned kWireBits>
class Serial {
 public:
  constexpr Serial() = default;
  constexpr explicit Serial(int64_t index) : index_(index) {}

  // The full, unwrapped number, from zero.
  constexpr int64_t index() const { return index_; }

  constexpr uint32_t wire() const {
    return static_cast<uint32_t>(static_cast<uint64_t>(index_ - kStepsToWrap) & kMask);
  }

  // Unwraps a wire number: the closest number to this one that has those low bits.
  constexpr Serial nearest(uint32_t wire_form) const {
    const auto ahead = static_cast<int64_t>((wire_form - uint64_t{wire()}) & kMask);
    return Serial(index_ + (ahead < kRange / 2 ? ahead : ahead - kRange));
  }

  constexpr Serial& operator++() {
    ++index_;
    return *this;
  }
  constexpr Serial operator+(int64_t steps) const { return Serial(index_ + steps); }
  constexpr int64_t operator-(Serial other) const { return index_ - other.index_; }
  constexpr auto operator<=>(const Serial&) const = default;

 private:
  static constexpr int64_t kRange = int64_t{1} << kWireBits;
  static constexpr uint64_t kMask = kRange - 1;
  // Wire numbers start just short of their wrap, so that every real run crosses it.
  static constexpr int64_t kStepsToWrap = 256;

  int64_t index_ = 0;
};

}  // namespace weir
