// CRC-32 as zlib computes it, by carry-less multiplication where the CPU has that.
// Debian's libraries stop at 128-bit vectors and cannot copy in the same pass.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"

namespace weir {

// Extends `crc` (0 to begin) over more bytes.
uint32_t extend_crc(uint32_t crc, ConstBytes bytes);

// Like `extend_crc`, while copying the bytes. The CRC matches the copy even if the source changes.
uint32_t extend_crc_copying(uint32_t crc, ConstBytes bytes, uint8_t* copy);

// Like `extend_crc` over the bytes as they were, while it adds the floats of `addend` to them in
// place. The size of `floats` is a multiple of kCrcAddingStep, and not zero.
inline constexpr size_t kCrcAddingStep = 16;
uint32_t extend_crc_adding(uint32_t crc, Bytes floats, const uint8_t* addend);

// Like `extend_crc`, with `mask` ORed into the first 48 bytes. `bytes` must be at least that long.
using CrcMask = std::array<uint8_t, 48>;
uint32_t extend_crc_masking(uint32_t crc, ConstBytes bytes, const CrcMask& mask);

// The CRC of a suffix that many messages share, such as a multicast payload, computed once.
class CrcSuffix {
 public:
  CrcSuffix() = default;
  CrcSuffix(uint32_t crc, size_t size);

  // The CRC of a message that is some prefix and then this suffix.
  uint32_t after(uint32_t prefix_crc) const;

 private:
  uint32_t crc_ = 0;
  uint32_t shift_ = 0;
};

// What two 4-byte words of a message add to its CRC, by XOR, compared with zeros in their places.
class CrcPatch {
 public:
  // The distances from the words' starts to the message's end.
  CrcPatch(size_t first_place, size_t second_place) noexcept;

  // The same for a message that is longer by so many bytes.
  CrcPatch followed_by(size_t bytes) const;

  uint32_t of(uint32_t first, uint32_t second) const;

 private:
  uint32_t first_shift_;
  uint32_t second_shift_;
};

struct CrcTarget {
  std::string_view name;
  bool runs_here;
  // `copy` may be null.
  uint32_t (*extend)(uint32_t crc, const uint8_t* data, size_t size, uint8_t* copy);
  uint32_t (*extend_masking)(uint32_t crc, const uint8_t* data, size_t size, const uint8_t* mask);
  uint32_t (*extend_adding)(uint32_t crc, uint8_t* floats, size_t size, const uint8_t* addend);
  // The sum of two products of remainders.
  uint32_t (*add_products)(uint32_t one, uint32_t its_factor, uint32_t other,
                           uint32_t other_factor);
};

// Every compiled implementation, fastest first.
std::vector<CrcTarget> crc_targets();

}  // namespace weir
