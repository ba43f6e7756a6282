// MAC and IPv4 addresses, and their text forms.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace weir {

struct Mac {
  std::array<uint8_t, 6> bytes{};

  bool is_group() const { return (bytes[0] & 1) != 0; }
  // std::array's comparison would compile to a call of memcmp.
  bool operator==(const Mac& other) const {
    return __builtin_memcmp(this, &other, sizeof(Mac)) == 0;
  }
};

enum class Ipv4 : uint32_t {};

struct Address {
  Mac mac;
  Ipv4 ip{};

  bool operator==(const Address&) const = default;
};

// On bad text, these throw an Error that shows a valid example.
Mac parse_mac(std::string_view text);
Ipv4 parse_ipv4(std::string_view text);

std::string to_string(const Mac& mac);
std::string to_string(Ipv4 ip);

}  // namespace weir
