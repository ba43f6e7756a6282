#include "common/wire/ethernet.h"

namespace weir {
namespace {

constexpr uint16_t kDontFragment = 0x4000;
constexpr uint16_t kFragmentBits = 0x3fff;
constexpr uint8_t kTimeToLive = 64;

}  // namespace

std::optional<Ethernet> parse_ethernet(ConstBytes frame) {
  if (frame.size() < kEthernetBytes) return {};
  Ethernet header{.destination = load<Mac>(frame.data()),
                  .source = load<Mac>(&frame[6]),
                  .type = load_be<uint16_t>(&frame[12])};
  if (header.type == kEtherTypeVlan) {
    if (frame.size() < kEthernetBytes + kVlanBytes) return {};
    header.vlan = load_be<uint16_t>(&frame[14]);
    header.type = load_be<uint16_t>(&frame[16]);
  }
  return header;
}

void write_ethernet(uint8_t* frame, const Ethernet& header) {
  store(frame, header.destination);
  store(frame + 6, header.source);
  if (header.vlan) {
    store_be(frame + 12, kEtherTypeVlan);
    store_be(frame + 14, *header.vlan);
  }
  store_be(frame + header.size() - 2, header.type);
}

std::optional<Ipv4Packet> parse_ipv4_packet(ConstBytes bytes) {
  if (bytes.size() < kIpv4Bytes || bytes[0] >> 4 != 4) return {};
  const size_t header_bytes = size_t{bytes[0] & 0xfU} * 4;
  const size_t total_bytes = load_be<uint16_t>(&bytes[2]);
  if (header_bytes < kIpv4Bytes || total_bytes < header_bytes || total_bytes > bytes.size()) {
    return {};
  }
  return Ipv4Packet{.source = Ipv4{load_be<uint32_t>(&bytes[12])},
                    .destination = Ipv4{load_be<uint32_t>(&bytes[16])},
                    .protocol = bytes[9],
                    .is_fragment = (load_be<uint16_t>(&bytes[6]) & kFragmentBits) != 0,
                    .header_bytes = header_bytes,
                    .bytes = bytes.first(total_bytes)};
}

void write_ipv4(uint8_t* header, const Ipv4Fields& fields) {
  header[0] = 0x45;
  header[1] = fields.type_of_service;
  store_be(header + 2, static_cast<uint16_t>(kIpv4Bytes + fields.payload_bytes));
  store_be<uint16_t>(header + 4, 0);
  store_be(header + 6, kDontFragment);
  header[8] = kTimeToLive;
  header[9] = fields.protocol;
  store_be<uint16_t>(header + 10, 0);
  store_be(header + 12, static_cast<uint32_t>(fields.source));
  store_be(header + 16, static_cast<uint32_t>(fields.destination));
  store_be(header + 10, internet_checksum({header, kIpv4Bytes}));
}

void rewrite_ipv4_word(uint8_t* header, size_t offset, uint16_t word) {
  uint32_t sum = (load_be<uint16_t>(header + 10) ^ 0xffffU) +
                 (load_be<uint16_t>(header + offset) ^ 0xffffU) + word;
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  store_be(header + offset, word);
  store_be(header + 10, static_cast<uint16_t>(~sum));
}

uint16_t internet_checksum(ConstBytes bytes) {
  uint64_t sum = bytes.size() % 2 != 0 ? bytes.back() : 0;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) sum += load<uint16_t>(&bytes[at]);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return swap_bytes(static_cast<uint16_t>(~sum));
}

}  // namespace weir
