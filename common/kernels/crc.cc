#include "common/kernels/crc.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "common/kernels/crc_fold.h"

namespace weir {
namespace {

CrcTarget find_best_target() noexcept {
  const auto targets = crc_targets();
  return *std::ranges::find(targets, true, &CrcTarget::runs_here);
}

// No other static initialiser may compute a CRC, since it might run before this one.
const CrcTarget kBestTarget = find_best_target();

uint32_t extend_masking_portably(uint32_t crc, const uint8_t* data, size_t size,
                                 const uint8_t* mask) {
  CrcMask head;
  std::transform(data, data + head.size(), mask, head.begin(), std::bit_or());
  crc = extend_crc_portably(crc, head.data(), head.size(), nullptr);
  return extend_crc_portably(crc, data + head.size(), size - head.size(), nullptr);
}

uint32_t extend_adding_portably(uint32_t crc, uint8_t* floats, size_t size, const uint8_t* addend) {
  crc = extend_crc_portably(crc, floats, size, nullptr);
  for (size_t at = 0; at < size - size % kCrcAddingStep; at += sizeof(float))
    store(floats + at, load<float>(addend + at) + load<float>(floats + at));
  return crc;
}

uint32_t add_products_portably(uint32_t one, uint32_t its_factor, uint32_t other,
                               uint32_t other_factor) {
  return static_cast<uint32_t>(
      crc32_combine_op(one, crc32_combine_op(other, 0, other_factor), its_factor));
}

// `one` times `other`, plus `term`, modulo the CRC polynomial.
uint32_t multiply_and_add(uint32_t one, uint32_t other, uint32_t term) {
#ifdef __x86_64__
  // Prefer PCLMUL, because zlib multiplies bit by bit.
  if (kBestTarget.extend != extend_crc_portably) return term ^ multiply_remainders<128>(one, other);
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
       fold_masked_crc<512>, fold_crc_adding<512>, add_products<128>},
      {"vpclmul256", wide, fold_crc<256>, fold_masked_crc<256>, fold_crc_adding<256>,
       add_products<128>},
      {"pclmul128", __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("sse4.1"),
       fold_crc<128>, fold_masked_crc<128>, fold_crc_adding<128>, add_products<128>},
  };
#endif
  targets.push_back({"zlib", true, extend_crc_portably, extend_masking_portably,
                     extend_adding_portably, add_products_portably});
  return targets;
}

uint32_t extend_crc(uint32_t crc, ConstBytes bytes) {
  return kBestTarget.extend(crc, bytes.data(), bytes.size(), nullptr);
}

uint32_t extend_crc_copying(uint32_t crc, ConstBytes bytes, uint8_t* copy) {
  return kBestTarget.extend(crc, bytes.data(), bytes.size(), copy);
}

uint32_t extend_crc_adding(uint32_t crc, Bytes floats, const uint8_t* addend) {
  return kBestTarget.extend_adding(crc, floats.data(), floats.size(), addend);
}

uint32_t extend_crc_masking(uint32_t crc, ConstBytes bytes, const CrcMask& mask) {
  return kBestTarget.extend_masking(crc, bytes.data(), bytes.size(), mask.data());
}

CrcPatch::CrcPatch(size_t first_place, size_t second_place) noexcept
    : first_shift_(static_cast<uint32_t>(crc32_combine_gen(static_cast<z_off_t>(first_place)))),
      second_shift_(static_cast<uint32_t>(crc32_combine_gen(static_cast<z_off_t>(second_place)))) {}

CrcPatch CrcPatch::followed_by(size_t bytes) const {
  const uint32_t shift = shift_for(bytes);
  CrcPatch longer = *this;
  longer.first_shift_ = multiply_and_add(first_shift_, shift, 0);
  longer.second_shift_ = multiply_and_add(second_shift_, shift, 0);
  return longer;
}

uint32_t CrcPatch::of(uint32_t first, uint32_t second) const {
  return kBestTarget.add_products(first, first_shift_, second, second_shift_);
}

CrcSuffix::CrcSuffix(uint32_t crc, size_t size) : crc_(crc), shift_(shift_for(size)) {}

uint32_t CrcSuffix::after(uint32_t prefix_crc) const {
  return multiply_and_add(prefix_crc, shift_, crc_);
}

}  // namespace weir
