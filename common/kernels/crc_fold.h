// The implementations behind crc.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weir {

uint32_t extend_crc_portably(uint32_t crc, const uint8_t* data, size_t size, uint8_t* copy);

// Defined for 128, 256 and 512, each by its own compilation of crc_fold.cc.
template <int kVectorBits>
uint32_t fold_crc(uint32_t crc, const uint8_t* data, size_t size, uint8_t* copy);
// The mask has 48 bytes.
template <int kVectorBits>
uint32_t fold_masked_crc(uint32_t crc, const uint8_t* data, size_t size, const uint8_t* mask);
template <int kVectorBits>
uint32_t fold_crc_adding(uint32_t crc, uint8_t* floats, size_t size, const uint8_t* addend);
// The product of two remainders, modulo the polynomial.
template <int kVectorBits>
uint32_t multiply_remainders(uint32_t one, uint32_t other);
// The sum of two such products, which need only one reduction.
template <int kVectorBits>
uint32_t add_products(uint32_t one, uint32_t its_factor, uint32_t other, uint32_t other_factor);

}  // namespace weir
