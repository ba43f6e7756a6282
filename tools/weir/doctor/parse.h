// Parsers for the numbers and lists in /sys and /proc. Each returns nothing for malformed text.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::doctor {

using Strings = std::vector<std::string>;
using Cpus = std::set<unsigned>;

// A fact about the machine, or the reason why it could not be read.
template <class T>
struct Reading {
  std::optional<T> value;
  std::string problem;

  static Reading unknown(std::string reason) { return {std::nullopt, std::move(reason)}; }

  explicit operator bool() const { return value.has_value(); }
  const T& operator*() const { return *value; }
  const T* operator->() const { return &*value; }
};

// Leaves out the empty parts.
Strings split(std::string_view text, std::string_view separators = " \t\n");

// What follows the label, on the first line that starts with it.
std::optional<std::string> labelled(std::string_view text, std::string_view label);

std::optional<uint64_t> parse_decimal(std::string_view text);
std::optional<uint64_t> parse_hex(std::string_view text);

// "0" or "1"
std::optional<bool> parse_bool(std::string_view text);

// "0-3,8"
std::optional<Cpus> parse_cpus(std::string_view text);
std::string format_cpus(const Cpus& cpus);

// "3B:00.0" becomes "0000:3b:00.0", as sysfs has it.
std::optional<std::string> parse_pci_address(std::string_view text);

}  // namespace weir::doctor
