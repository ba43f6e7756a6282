// Text that is safe to paste into a shell, and to show on a terminal.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace weir::doctor {

inline bool is_printable(char byte) { return byte >= ' ' && byte <= '~'; }

// All but printable ASCII becomes \xNN.
inline std::string escape(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    escaped += is_printable(byte) ? std::string(1, byte)
                                  : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return escaped;
}

// Quotes the text as one shell word, whatever it holds.
inline std::string quote(std::string_view text) {
  const auto is_plain = [](char byte) {
    const bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
    return is_letter || std::string_view("0123456789_-./:").find(byte) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char byte : text) {
    if (byte == '\'') {
      word += R"('\'')";
    } else {
      word += is_printable(byte) ? std::string(1, byte) : "'$'" + escape({&byte, 1}) + "''";
    }
  }
  return word + "'";
}

inline std::string write_command(uint64_t value, std::string_view file) {
  return fmt::format("echo {} | sudo tee {}", value, quote(file));
}

}  // namespace weir::doctor
