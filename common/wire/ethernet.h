// Ethernet (IEEE 802.3, with one optional 802.1Q tag) and IPv4 (RFC 791) headers.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/bytes.h"
#include "common/wire/address.h"

namespace weir {

inline constexpr size_t kEthernetBytes = 14;
inline constexpr size_t kMinFrameBytes = 60;
inline constexpr size_t kVlanBytes = 4;
inline constexpr size_t kIpv4Bytes = 20;
inline constexpr uint16_t kEtherTypeIpv4 = 0x0800;
inline constexpr uint16_t kEtherTypeArp = 0x0806;
inline constexpr uint16_t kEtherTypeVlan = 0x8100;
// The ECN field: the low bits of the TOS byte. Both set means Congestion Experienced (CE).
inline constexpr uint8_t kEcnMask = 3;
inline constexpr uint8_t kEcnCapable = 2;
inline constexpr uint16_t kFragmentBits = 0x3fff;
inline constexpr uint8_t kProtocolIcmp = 1;
inline constexpr uint8_t kProtocolTcp = 6;
inline constexpr uint8_t kProtocolUdp = 17;

constexpr size_t largest_frame(size_t mtu) { return kEthernetBytes + kVlanBytes + mtu; }

struct Ethernet {
  Mac destination;
  Mac source;
  std::optional<uint16_t> vlan;  // the whole TCI: priority, DEI and VLAN id
  uint16_t type = 0;

  size_t size() const { return kEthernetBytes + (vlan ? kVlanBytes : 0); }
};

struct Ipv4Packet {
  Ipv4 source{};
  Ipv4 destination{};
  uint8_t protocol = 0;
  bool is_fragment = false;
  size_t header_bytes = 0;
  ConstBytes bytes;  // the header's total length, without any Ethernet padding

  ConstBytes header() const { return bytes.first(header_bytes); }
  ConstBytes payload() const { return bytes.subspan(header_bytes); }
};

inline std::optional<Ethernet> parse_ethernet(ConstBytes frame) {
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

inline void write_ethernet(uint8_t* frame, const Ethernet& header) {
  store(frame, header.destination);
  store(frame + 6, header.source);
  if (header.vlan) {
    store_be(frame + 12, kEtherTypeVlan);
    store_be(frame + 14, *header.vlan);
  }
  store_be(frame + header.size() - 2, header.type);
}

inline std::optional<Ipv4Packet> parse_ipv4_packet(ConstBytes bytes) {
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

struct Ipv4Fields {
  Ipv4 source;
  Ipv4 destination;
  uint8_t protocol;
  uint8_t type_of_service;
  size_t payload_bytes;
};
void write_ipv4(uint8_t* header, const Ipv4Fields& fields);

// Updates the checksum incrementally (RFC 1624), so that a corrupt header still fails its check.
void rewrite_ipv4_word(uint8_t* header, size_t offset, uint16_t word);

// RFC 1071. Returns zero for bytes that include their correct checksum.
uint16_t internet_checksum(ConstBytes bytes);

}  // namespace weir
