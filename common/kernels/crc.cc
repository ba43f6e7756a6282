#include "common/kernels/crc.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "common/kernels/crc_fold.h"

namespace weir {
namespace {

const CrcTarget& best_target() {
  static const CrcTarget best = [] {
    const auto targets = crc_targets();
    return *std::ranges::find(targets, true, &CrcTarget::runs_here);
  }();
  return best;
}

uint32_t extend_masking_portably(uint32_t crc, const uint8_t* data, size_t size,
                                 const uint8_t* mask) {
  CrcMask head;
  std::transform(data, data + head.size(), mask, head.begin(), std::bit_or());
  crc = extend_crc_portably(crc, head.data(), head.size(), nullptr);
  return extend_crc_portably(crc, data + head.size(), size - head.size(), nullptr);
}

// `one` times `other`, plus `term`, modulo the CRC polynomial.
uint32_t multiply_and_add(uint32_t one, uint32_t other, uint32_t term) {
#ifdef __x86_64__
  // Prefer PCLMUL, because zlib multiplies bit by bit.
  if (best_target().extend != extend_crc_portably)
    return term ^ multiply_remainders<128>(one, other);
#endif
  return static_cast<uint32_t>(crc32_combine_op(one, term, other));
}

// The factor that advances a CRC over `size` bytes. Nearly all payloads are full, so their size is
// a power of two, and the factor is a single table entry.
uint32_t shift_for(size_t size) {
  static const auto kOfPowers = [] {
    std::array<uint32_t, 32> shifts{};
    for (size_t power = 0; power < shifts.size(); ++power)
      shifts[power] = static_cast<uint32_t>(crc32_combine_gen(z_off_t{1} << power));
    return shifts;
  }();
  const auto of_lowest_bit = [&] {
    return kOfPowers.at(static_cast<size_t>(std::countr_zero(size)));
  };
  if (size == 0) return static_cast<uint32_t>(crc32_combine_gen(0));
  uint32_t shift = of_lowest_bit();
  while ((size &= size - 1) != 0) shift = multiply_and_add(shift, of_lowest_bit(), 0);
  return shift;
}

}  // namespace

uint32_t extend_crc_portably(uint32_t crc, const uint8_t* data, size_t size, uint8_t* copy) {
  if (size == 0) return crc;
  if (copy != nullptr) data = static_cast<const uint8_t*>(std::memcpy(copy, data, size));
  return static_cast<uint32_t>(crc32_z(crc, data, size));
}

std::vector<CrcTarget> crc_targets() {
  std::vector<CrcTarget> targets;
#ifdef __x86_64__
  const bool wide = __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2");
  targets = {
      {"vpclmul512", wide && __builtin_cpu_supports("avx512vl"), fold_crc<512>,
       fold_masked_crc<512>},
      {"vpclmul256", wide, fold_crc<256>, fold_masked_crc<256>},
      {"pclmul128", __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("sse4.1"),
       fold_crc<128>, fold_masked_crc<128>},
  };
#endif
  targets.push_back({"zlib", true, extend_crc_portably, extend_masking_portably});
  return targets;
}

uint32_t extend_crc(uint32_t crc, ConstBytes bytes) {
  return best_target().extend(crc, bytes.data(), bytes.size(), nullptr);
}

uint32_t extend_crc_copying(uint32_t crc, ConstBytes bytes, uint8_t* copy) {
  return best_target().extend(crc, bytes.data(), bytes.size(), copy);
}

uint32_t extend_crc_masking(uint32_t crc, ConstBytes bytes, const CrcMask& mask) {
  return best_target().extend_masking(crc, bytes.data(), bytes.size(), mask.data());
}

CrcSuffix::CrcSuffix(uint32_t crc, size_t size) : crc_(crc), shift_(shift_for(size)) {}

uint32_t CrcSuffix::after(uint32_t prefix_crc) const {
  return multiply_and_add(prefix_crc, shift_, crc_);
}

}  // namespace weir
