#include "tools/weir/doctor/parse.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace weir::doctor {
namespace {

// Far above any machine's, so that a damaged range cannot fill memory.
constexpr uint64_t kLastCpu = 1 << 16;

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return {};
  return value;
}

}  // namespace

Strings split(std::string_view text, std::string_view separators) {
  Strings parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::optional<std::string> labelled(std::string_view text, std::string_view label) {
  for (const std::string& line : split(text, "\n")) {
    if (!line.starts_with(label)) continue;
    return line.substr(std::min(line.find_first_not_of(" \t:", label.size()), line.size()));
  }
  return {};
}

std::optional<uint64_t> parse_decimal(std::string_view text) { return parse_number(text, 10); }

std::optional<uint64_t> parse_hex(std::string_view text) {
  return parse_number(text.substr(text.starts_with("0x") ? 2 : 0), 16);
}

std::optional<bool> parse_bool(std::string_view text) {
  return text == "0" || text == "1" ? std::optional(text == "1") : std::nullopt;
}

std::optional<Cpus> parse_cpus(std::string_view text) {
  Cpus cpus;
  for (const std::string& range : split(text, ",")) {
    const size_t dash = range.find('-');
    const auto first = parse_decimal(range.substr(0, dash));
    const auto last = dash == std::string::npos ? first : parse_decimal(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last > kLastCpu) return {};
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(static_cast<unsigned>(cpu));
  }
  return cpus;
}

std::string format_cpus(const Cpus& cpus) {
  std::string text;
  for (const unsigned cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      text += fmt::format("-{}", cpu);
    }
  }
  return text;
}

std::optional<std::string> parse_pci_address(std::string_view text) {
  Strings parts = split(text, ":.");
  if (std::ranges::count(text, '.') != 1 || text.rfind(':') > text.find('.')) return {};
  if (parts.size() == 3) parts.insert(parts.begin(), "0");
  if (parts.size() != 4) return {};
  const auto domain = parse_hex(parts[0]);
  const auto bus = parse_hex(parts[1]);
  const auto slot = parse_hex(parts[2]);
  const auto function = parse_hex(parts[3]);
  if (!domain || !bus || !slot || !function) return {};
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *slot, *function);
}

}  // namespace weir::doctor
