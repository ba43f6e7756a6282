#include "common/kernels/crc.h"

#include <zlib.h>

#include <numeric>

#include "common/base/random.h"
#include "tests/unit/skip.h"

namespace weir {
namespace {

std::vector<uint8_t> noise(size_t size) {
  Random random(size);
  std::vector<uint8_t> bytes(size);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.next());
  return bytes;
}

}  // namespace

TEST_CASE("every CRC target agrees with zlib at every length, and copies exactly") {
  const std::vector<uint8_t> source = noise(9300);
  for (const CrcTarget& target : runnable(crc_targets())) {
    for (size_t size = 0; size < 9200; size += size < 1100 ? 1 : 509) {
      const uint8_t* const data = &source[size % 61];
      const auto start = static_cast<uint32_t>(size * 0x9e3779b1);
      const auto expected = static_cast<uint32_t>(crc32_z(start, data, size));
      CAPTURE(target.name, size);
      REQUIRE(target.extend(start, data, size, nullptr) == expected);

      std::vector<uint8_t> copy(size + 2, 0xee);
      REQUIRE(target.extend(start, data, size, &copy[1]) == expected);
      REQUIRE(std::equal(data, data + size, &copy[1]));
      REQUIRE((copy.front() == 0xee && copy.back() == 0xee));
    }
  }
}

TEST_CASE("every CRC target takes masked bits for ones") {
  const std::vector<uint8_t> message = noise(700);
  const std::vector<uint8_t> mask = noise(1000);
  std::vector<uint8_t> masked = message;
  for (size_t at = 0; at < sizeof(CrcMask); ++at) masked[at] |= mask[900 + at];
  for (const CrcTarget& target : crc_targets()) {
    for (size_t size = sizeof(CrcMask); target.runs_here && size < message.size(); ++size)
      REQUIRE(target.extend_masking(7, message.data(), size, &mask[900]) ==
              extend_crc(7, {masked.data(), size}));
  }
}

TEST_CASE("a suffix's CRC is computed once for any prefix") {
  const std::vector<uint8_t> message = noise(8400);
  const size_t cut = GENERATE(0U, 1U, 122U, 208U, 8399U, 8400U);
  const ConstBytes suffix = ConstBytes(message).subspan(cut);
  CHECK(
      CrcSuffix(extend_crc(0, suffix), suffix.size()).after(extend_crc(0, {message.data(), cut})) ==
      extend_crc(0, message));
}

TEST_CASE("every CRC target multiplies remainders alike") {
  const CrcTarget reference = crc_targets().back();
  for (const CrcTarget& target : crc_targets()) {
    for (uint32_t word = 1; target.runs_here && word < 1'000'000'000; word = 3 * word + 1) {
      REQUIRE(target.add_products(word, ~word, 7 * word, word) ==
              reference.add_products(word, ~word, 7 * word, word));
    }
  }
}

TEST_CASE("every CRC target can add floats in the pass that checks them") {
  for (const CrcTarget& target : crc_targets()) {
    for (size_t size = kCrcAddingStep; target.runs_here && size < 3000; size += kCrcAddingStep) {
      const size_t tail = size / kCrcAddingStep % sizeof(float);
      CAPTURE(target.name, size);
      std::vector<float> floats(size / sizeof(float) + 1);
      std::iota(floats.begin(), floats.end(), 0.5F);
      const std::vector<float> addend(floats.rbegin(), floats.rend());
      std::vector<float> sums(floats.size(), static_cast<float>(floats.size()));
      sums.back() = floats.back();
      auto* const bytes = reinterpret_cast<uint8_t*>(floats.data());
      const uint32_t crc = extend_crc(7, {bytes, size + tail});
      REQUIRE(target.extend_adding(7, bytes, size + tail,
                                   reinterpret_cast<const uint8_t*>(addend.data())) == crc);
      REQUIRE(floats == sums);
    }
  }
}

}  // namespace weir
