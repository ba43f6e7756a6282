#include "common/wire/address.h"

#include <fmt/format.h>

#include <charconv>
#include <optional>

#include "common/base/bytes.h"
#include "common/base/error.h"

namespace weir {
namespace {

template <size_t kCount>
std::optional<std::array<uint8_t, kCount>> parse_octets(std::string_view text,
                                                        std::string_view separators, int base) {
  std::array<uint8_t, kCount> octets{};
  const char* next = text.begin();
  for (size_t i = 0; i < kCount; ++i) {
    if (i > 0) {
      if (next == text.end() || separators.find(*next) == std::string_view::npos) return {};
      ++next;
    }
    const auto [rest, error] = std::from_chars(next, text.end(), octets[i], base);
    if (error != std::errc()) return {};
    next = rest;
  }
  if (next != text.end()) return {};
  return octets;
}

}  // namespace

Mac parse_mac(std::string_view text) {
  const auto octets = parse_octets<6>(text, ":-", 16);
  if (!octets || Mac{*octets}.is_group()) {
    throw Error("'{}' is not a unicast MAC address; write it like 02:00:00:00:00:01", text);
  }
  return {*octets};
}

Ipv4 parse_ipv4(std::string_view text) {
  const auto octets = parse_octets<4>(text, ".", 10);
  if (!octets) throw Error("'{}' is not an IPv4 address; write it like 198.18.0.1", text);
  return Ipv4{load_be<uint32_t>(octets->data())};
}

std::string to_string(const Mac& mac) { return fmt::format("{:02x}", fmt::join(mac.bytes, ":")); }

std::string to_string(Ipv4 ip) {
  std::array<uint8_t, 4> octets{};
  store_be(octets.data(), static_cast<uint32_t>(ip));
  return fmt::format("{}", fmt::join(octets, "."));
}

}  // namespace weir
