#include "common/wire/arp.h"

#include <algorithm>

namespace weir {
namespace {

// Ethernet, IPv4, their address lengths, and the opcode's first byte.
constexpr std::array<uint8_t, 7> kPreamble{0, 1, 8, 0, 6, 4, 0};
constexpr uint8_t kRequest = 1;
constexpr uint8_t kReply = 2;
constexpr size_t kArpSenderAt = 8;
constexpr size_t kArpTargetAt = 18;
constexpr size_t kArpBytes = 28;

Address load_address(const uint8_t* from) {
  return {load<Mac>(from), Ipv4{load_be<uint32_t>(from + sizeof(Mac))}};
}

void store_address(uint8_t* to, const Address& address) {
  store(to, address.mac);
  store_be(to + sizeof(Mac), static_cast<uint32_t>(address.ip));
}

}  // namespace

std::optional<Arp> parse_arp(ConstBytes bytes) {
  if (bytes.size() < kArpBytes || !std::ranges::equal(bytes.first(kPreamble.size()), kPreamble))
    return {};
  const uint8_t opcode = bytes[kPreamble.size()];
  if (opcode != kRequest && opcode != kReply) return {};
  return Arp{opcode == kReply, load_address(&bytes[kArpSenderAt]),
             load_address(&bytes[kArpTargetAt])};
}

void write_arp(uint8_t* to, const Arp& arp) {
  copy_bytes(to, kPreamble);
  to[kPreamble.size()] = arp.is_reply ? kReply : kRequest;
  store_address(to + kArpSenderAt, arp.sender);
  store_address(to + kArpTargetAt, arp.target);
}

}  // namespace weir
