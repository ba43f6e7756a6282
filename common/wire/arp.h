// ARP for IPv4 over Ethernet (RFC 826).
#pragma once

#include <optional>

#include "common/base/bytes.h"
#include "common/wire/address.h"

namespace weir {

struct Arp {
  bool is_reply = false;
  Address sender;
  Address target;
};

// Both take what follows the Ethernet header.
std::optional<Arp> parse_arp(ConstBytes bytes);
void write_arp(uint8_t* to, const Arp& arp);

}  // namespace weir
