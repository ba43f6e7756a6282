// Secret keys: their text in a key file, and making one from another.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace weir {

inline constexpr std::string_view kKeyPrefix = "weir-key-";

// It has no formatter, so it cannot end up in a message by mistake, and it wipes itself.
struct Key {
  Key() = default;
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  std::array<uint8_t, 32> bytes{};
};

std::string format_key(const Key& key);
// Throws an Error that repeats none of the text.
Key parse_key(std::string_view text);

// HKDF with SHA-256 (RFC 5869).
Key derive_key(ConstBytes secret, ConstBytes salt, ConstBytes info);

}  // namespace weir
