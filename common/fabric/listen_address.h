// Where a node serves its metrics.
#pragma once

#include <fmt/core.h>

#include <charconv>

#include "common/base/error.h"
#include "common/wire/address.h"

namespace weir {

struct ListenAddress {
  Ipv4 ip{0x7f000001};
  uint16_t port = 0;

  bool operator==(const ListenAddress&) const = default;
};

inline std::string to_string(ListenAddress address) {
  return fmt::format("{}:{}", to_string(address.ip), address.port);
}

// Takes "IP:PORT", or "PORT" for 127.0.0.1. Throws an Error that shows valid examples.
inline ListenAddress parse_listen_address(std::string_view text) {
  ListenAddress address;
  const size_t colon = text.rfind(':');
  const std::string_view port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc() || end != port.end() || address.port == 0) {
    throw Error("'{}' has no port; write it like 9400, or 0.0.0.0:9400 for other machines too",
                text);
  }
  if (colon != std::string_view::npos) address.ip = parse_ipv4(text.substr(0, colon));
  return address;
}

}  // namespace weir
