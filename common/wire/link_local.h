// IEEE 802.1Q: pause, LLDP and spanning-tree frames stay on their link, and have no VLAN tag.
#pragma once

#include <algorithm>

#include "common/wire/address.h"

namespace weir {

inline bool is_link_local(const Mac& mac) {
  constexpr std::array<uint8_t, 5> kPrefix{0x01, 0x80, 0xc2, 0, 0};
  return std::equal(kPrefix.begin(), kPrefix.end(), mac.bytes.begin()) && mac.bytes[5] < 0x10;
}

}  // namespace weir
