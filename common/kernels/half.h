// Scalar conversions between fp32 and the 16-bit floats: to nearest, ties to even; NaN stays NaN.
#pragma once

#include <bit>
#include <cstdint>

namespace weir {

struct Bfloat16 {
  uint16_t bits;

  static Bfloat16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if ((wide & 0x7fffffff) > 0x7f800000) return {static_cast<uint16_t>((wide >> 16) | 0x40)};
    return {static_cast<uint16_t>((wide + 0x7fff + ((wide >> 16) & 1)) >> 16)};
  }

  float to_float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>(((wide >> 16) & 0x8000) | narrow_magnitude(wide & 0x7fffffff))};
  }

  float to_float() const {
    const uint32_t sign = uint32_t{bits & 0x8000U} << 16;
    const uint32_t shifted = uint32_t{bits & 0x7fffU} << 13;
    if ((bits & 0x7c00) == 0x7c00) return std::bit_cast<float>(sign | 0x7f800000 | shifted);
    // The product moves the exponent from one bias to the other, and normalises subnormals.
    return std::bit_cast<float>(sign | shifted) * 0x1p112F;
  }

 private:
  static uint32_t narrow_magnitude(uint32_t wide) {
    if (wide > 0x7f800000) return 0x7e00 | ((wide >> 13) & 0x3ff);
    if (wide >= 0x47800000) return 0x7c00;
    if (wide < 0x38800000) {
      // Floats near 0.5 are 2^-24 apart, as fp16's subnormals are, so this addition rounds.
      return std::bit_cast<uint32_t>(std::bit_cast<float>(wide) + 0.5F) - 0x3f000000;
    }
    return (wide - 0x38000000 + 0xfff + ((wide >> 13) & 1)) >> 13;
  }
};

}  // namespace weir
