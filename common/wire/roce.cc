#include "common/wire/roce.h"

#include <algorithm>
#include <array>

#include "common/wire/crc.h"

namespace weir {
namespace {

constexpr uint32_t kLow24Bits = 0xffffff;
constexpr uint32_t kAckRequestBit = 0x80000000;
constexpr uint16_t kDefaultPartition = 0xffff;

// Stands in for InfiniBand's local route header.
constexpr size_t kIcrcPrefixBytes = 8;
// Holds the prefix, the longest IP header, UDP and the BTH. Small frames fit whole.
constexpr size_t kMaskedBytes = 128;

}  // namespace

bool is_udp_to(const Ipv4Packet& packet, uint16_t port) {
  const ConstBytes udp = packet.payload();
  return packet.protocol == kProtocolUdp && !packet.is_fragment && udp.size() >= kUdpBytes &&
         load_be<uint16_t>(&udp[2]) == port;
}

std::optional<RocePacket> parse_roce(const Ipv4Packet& packet) {
  constexpr size_t kOverheadBytes = kUdpBytes + kBthBytes + kIcrcBytes;
  const ConstBytes udp = packet.payload();
  if (udp.size() < kOverheadBytes || load_be<uint16_t>(&udp[4]) != udp.size()) return {};
  const uint8_t* const at = &udp[kUdpBytes];
  const auto sequence = load_be<uint32_t>(at + 8);
  const Bth bth{.opcode = at[0],
                .pad_bytes = static_cast<uint8_t>((at[1] >> 4) & 3),
                .destination = QueuePair{load_be<uint32_t>(at + 4) & kLow24Bits},
                .ack_request = (sequence & kAckRequestBit) != 0,
                .psn = sequence & kLow24Bits};
  if (udp.size() < kOverheadBytes + bth.pad_bytes) return {};
  return RocePacket{
      bth, udp.subspan(kUdpBytes + kBthBytes, udp.size() - kOverheadBytes - bth.pad_bytes)};
}

uint32_t begin_icrc(ConstBytes ip_bytes) {
  std::array<uint8_t, kMaskedBytes> masked;
  const size_t copied = std::min(ip_bytes.size(), kMaskedBytes - kIcrcPrefixBytes);
  uint8_t* const ip = &masked[kIcrcPrefixBytes];
  uint8_t* const udp = ip + size_t{ip_bytes[0] & 0xfU} * 4;
  std::memset(masked.data(), 0xff, kIcrcPrefixBytes);
  std::memcpy(ip, ip_bytes.data(), copied);

  // Fields that the network may change count as ones: TOS, TTL, both checksums, FECN and BECN.
  ip[1] = ip[8] = ip[10] = ip[11] = udp[6] = udp[7] = udp[kUdpBytes + 4] = 0xff;

  const uint32_t crc = extend_crc(0, {masked.data(), kIcrcPrefixBytes + copied});
  return copied == ip_bytes.size() ? crc : extend_crc(crc, ip_bytes.subspan(copied));
}

bool has_valid_icrc(const Ipv4Packet& packet) {
  const size_t covered = packet.bytes.size() - kIcrcBytes;
  return begin_icrc(packet.bytes.first(covered)) == load<uint32_t>(&packet.bytes[covered]);
}

void write_bth(uint8_t* to, const Bth& bth) {
  to[0] = bth.opcode;
  to[1] = static_cast<uint8_t>(bth.pad_bytes << 4);
  store_be(to + 2, kDefaultPartition);
  store_be(to + 4, static_cast<uint32_t>(bth.destination));
  store_be(to + 8, bth.psn | (bth.ack_request ? kAckRequestBit : 0));
}

}  // namespace weir
