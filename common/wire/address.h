// Network addresses.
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
  // The array's own comparison is a call.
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

// These throw an Error that shows a good example.
Mac parse_mac(std::string_view text);
Ipv4 parse_ipv4(std::string_view text);

std::string to_string(const Mac& mac);
std::string to_string(Ipv4 ip);

}  // namespace weir
