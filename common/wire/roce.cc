#include "common/wire/roce.h"

#include <algorithm>
#include <array>

#include "common/kernels/crc.h"

namespace weir {
namespace {

// The ICRC starts with eight 0xff bytes, in place of InfiniBand's local route header (LRH).
constexpr size_t kIcrcPrefixBytes = 8;
// Holds the prefix, the longest IP header, UDP and the BTH. Small frames fit whole.
constexpr size_t kMaskedBytes = 128;
constexpr uint32_t kCrcOfPrefix = 0x2144df1c;

// The ICRC takes fields that the network may change as all ones: TOS, TTL, both checksums, FECN and
// BECN.
constexpr void mask_fields(uint8_t* ip, size_t ip_header_bytes) {
  uint8_t* const udp = ip + ip_header_bytes;
  ip[1] = ip[8] = ip[10] = ip[11] = udp[6] = udp[7] = udp[kUdpBytes + 4] = 0xff;
}

constexpr CrcMask kMaskWithoutIpOptions = [] {
  CrcMask mask{};
  mask_fields(mask.data(), kIpv4Bytes);
  return mask;
}();

}  // namespace

uint32_t begin_icrc(ConstBytes ip_bytes) {
  const size_t ip_header_bytes = size_t{ip_bytes[0] & 0xfU} * 4;
  if (ip_header_bytes == kIpv4Bytes && ip_bytes.size() >= kMaskWithoutIpOptions.size())
    return extend_crc_masking(kCrcOfPrefix, ip_bytes, kMaskWithoutIpOptions);
  std::array<uint8_t, kMaskedBytes> masked;
  const size_t copied = std::min(ip_bytes.size(), kMaskedBytes - kIcrcPrefixBytes);
  uint8_t* const ip = &masked[kIcrcPrefixBytes];
  std::memset(masked.data(), 0xff, kIcrcPrefixBytes);
  std::memcpy(ip, ip_bytes.data(), copied);
  mask_fields(ip, ip_header_bytes);

  const uint32_t crc = extend_crc(0, {masked.data(), kIcrcPrefixBytes + copied});
  return copied == ip_bytes.size() ? crc : extend_crc(crc, ip_bytes.subspan(copied));
}

bool has_valid_icrc(const Ipv4Packet& packet) {
  const size_t covered = packet.bytes.size() - kIcrcBytes;
  return begin_icrc(packet.bytes.first(covered)) == load<uint32_t>(&packet.bytes[covered]);
}

}  // namespace weir
