// RoCEv2 (InfiniBand Architecture, annex A17): UDP, the base transport header and the ICRC.
#pragma once

#include <cstdint>
#include <optional>

#include "common/wire/ethernet.h"

namespace weir {

inline constexpr uint16_t kRoceUdpPort = 4791;
inline constexpr size_t kUdpBytes = 8;
inline constexpr size_t kBthBytes = 12;
inline constexpr size_t kMaxPadBytes = 3;
inline constexpr size_t kIcrcBytes = 4;
inline constexpr uint8_t kUcSendOnly = 0x24;
inline constexpr uint16_t kDefaultPartition = 0xffff;
inline constexpr uint32_t kAckRequestBit = 0x80000000;
inline constexpr uint32_t kLow24Bits = 0xffffff;

enum class QueuePair : uint32_t {};

struct Bth {
  uint8_t opcode = kUcSendOnly;
  uint8_t pad_bytes = 0;
  QueuePair destination{};
  bool ack_request = false;
  uint32_t psn = 0;
};

struct RocePacket {
  Bth bth;
  ConstBytes body;  // between the BTH and the pad
};

inline bool is_udp_to(const Ipv4Packet& packet, uint16_t port) {
  const ConstBytes udp = packet.payload();
  return packet.protocol == kProtocolUdp && !packet.is_fragment && udp.size() >= kUdpBytes &&
         load_be<uint16_t>(&udp[2]) == port;
}

inline uint8_t pad_bytes_in_bth(const uint8_t* bth) { return (bth[1] >> 4) & kMaxPadBytes; }

// For a packet that `is_udp_to` the RoCE port. Empty if its lengths are inconsistent.
inline std::optional<RocePacket> parse_roce(const Ipv4Packet& packet) {
  constexpr size_t kOverheadBytes = kUdpBytes + kBthBytes + kIcrcBytes;
  const ConstBytes udp = packet.payload();
  if (udp.size() < kOverheadBytes || load_be<uint16_t>(&udp[4]) != udp.size()) return {};
  const uint8_t* const at = &udp[kUdpBytes];
  const auto sequence = load_be<uint32_t>(at + 8);
  const Bth bth{.opcode = at[0],
                .pad_bytes = pad_bytes_in_bth(at),
                .destination = QueuePair{load_be<uint32_t>(at + 4) & kLow24Bits},
                .ack_request = (sequence & kAckRequestBit) != 0,
                .psn = sequence & kLow24Bits};
  if (udp.size() < kOverheadBytes + bth.pad_bytes) return {};
  return RocePacket{
      bth, udp.subspan(kUdpBytes + kBthBytes, udp.size() - kOverheadBytes - bth.pad_bytes)};
}

// For a packet that `parse_roce` accepted.
bool has_valid_icrc(const Ipv4Packet& packet);

// Starts an ICRC over the first bytes of an IP packet, which must include the whole BTH.
uint32_t begin_icrc(ConstBytes ip_bytes);

inline void write_bth(uint8_t* to, const Bth& bth) {
  to[0] = bth.opcode;
  to[1] = static_cast<uint8_t>(bth.pad_bytes << 4);
  store_be(to + 2, kDefaultPartition);
  store_be(to + 4, static_cast<uint32_t>(bth.destination));
  store_be(to + 8, bth.psn | (bth.ack_request ? kAckRequestBit : 0));
}

}  // namespace weir
