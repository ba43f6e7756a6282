#include "common/wire/ethernet.h"

namespace weir {
namespace {

constexpr uint16_t kDontFragment = 0x4000;
constexpr uint8_t kTimeToLive = 64;

uint16_t complement_of(uint64_t sum) {
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<uint16_t>(~sum);
}

}  // namespace

void write_ipv4(uint8_t* header, const Ipv4Fields& fields) {
  header[0] = 0x45;
  header[1] = fields.type_of_service;
  store_be(header + 2, static_cast<uint16_t>(kIpv4Bytes + fields.payload_bytes));
  store_be<uint16_t>(header + 4, 0);
  store_be(header + 6, kDontFragment);
  header[8] = kTimeToLive;
  header[9] = fields.protocol;
  store_be(header + 12, static_cast<uint32_t>(fields.source));
  store_be(header + 16, static_cast<uint32_t>(fields.destination));
  // Sum the fields, not the header: reloading what was just stored would stall store forwarding.
  const uint64_t sum = 0x4500 + kDontFragment + (kTimeToLive << 8) + kIpv4Bytes +
                       fields.payload_bytes + fields.type_of_service + fields.protocol +
                       static_cast<uint32_t>(fields.source) +
                       static_cast<uint32_t>(fields.destination);
  store_be(header + 10, complement_of(sum));
}

void rewrite_ipv4_word(uint8_t* header, size_t offset, uint16_t word) {
  const uint32_t sum = (load_be<uint16_t>(header + 10) ^ 0xffffU) +
                       (load_be<uint16_t>(header + offset) ^ 0xffffU) + word;
  store_be(header + offset, word);
  store_be(header + 10, complement_of(sum));
}

uint16_t internet_checksum(ConstBytes bytes) {
  uint64_t sum = bytes.size() % 2 != 0 ? bytes.back() : 0;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) sum += load<uint16_t>(&bytes[at]);
  return swap_bytes(complement_of(sum));
}

}  // namespace weir
