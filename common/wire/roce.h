// RoCEv2 (InfiniBand Architecture, annex A17): UDP, the base transport header and the ICRC.
#pragma once

#include <cstdint>
#include <optional>

#include "common/wire/ethernet.h"

namespace weir {

inline constexpr uint16_t kRoceUdpPort = 4791;
inline constexpr size_t kUdpBytes = 8;
inline constexpr size_t kBthBytes = 12;
inline constexpr size_t kIcrcBytes = 4;
inline constexpr uint8_t kUcSendOnly = 0x24;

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

bool is_udp_to(const Ipv4Packet& packet, uint16_t port);

// For a packet that `is_udp_to` the RoCE port. Empty if its lengths do not fit together.
std::optional<RocePacket> parse_roce(const Ipv4Packet& packet);

// For a packet that `parse_roce` accepted.
bool has_valid_icrc(const Ipv4Packet& packet);

// The ICRC's running CRC over the first bytes of an IP packet, which reach at least past the BTH.
uint32_t begin_icrc(ConstBytes ip_bytes);

void write_bth(uint8_t* to, const Bth& bth);

}  // namespace weir
