// Secret keys: their text form in a key file, and key derivation.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace weir {

inline constexpr std::string_view kKeyPrefix = "weir-key-";

// A Key has no fmt formatter, so it cannot be logged by mistake. Its destructor wipes it.
struct Key {
  Key() = default;
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  std::array<uint8_t, 32> bytes{};
};

std::string format_key(const Key& key);
// Throws an Error, which never quotes the text.
Key parse_key(std::string_view text);

// HKDF with SHA-256 (RFC 5869).
Key derive_key(ConstBytes secret, ConstBytes salt, ConstBytes info);

}  // namespace weir
