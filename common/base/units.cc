#include "common/base/units.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "common/base/error.h"
#include "common/base/spaces.h"

namespace weir {
namespace {

// Leaves room to add two quantities in 64 bits.
constexpr double kMaxQuantity = 0x1p62;

struct Unit {
  std::string_view name;
  double factor;
};

struct Quantity {
  double number = 0;
  std::string unit;
};

std::optional<Quantity> split(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  Quantity quantity;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number) || quantity.number < 0) return {};
  quantity.unit.assign(rest, text.end());
  std::erase_if(quantity.unit, [](char letter) { return letter == ' ' || letter == '\t'; });
  for (const std::string_view space : kOddSpaces) {
    if (quantity.unit.starts_with(space)) quantity.unit.erase(0, space.size());
  }
  return quantity;
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

// Reads a number, then one of the units, then optionally one of the suffixes.
std::optional<double> scale(std::string_view text, std::initializer_list<Unit> units,
                            std::initializer_list<std::string_view> suffixes = {""}) {
  const auto quantity = split(text);
  if (!quantity) return {};
  const std::string written = lower_case(quantity->unit);
  for (const Unit& unit : units) {
    if (!written.starts_with(unit.name)) continue;
    const auto suffix = std::string_view(written).substr(unit.name.size());
    const double value = quantity->number * unit.factor;
    if (std::ranges::count(suffixes, suffix) > 0 && value < kMaxQuantity) return value;
  }
  return {};
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  const auto bytes =
      scale(text, {{"", 1}, {"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}, {"t", 0x1p40}},
            {"", "b", "ib", "i"});
  if (!bytes) throw Error("'{}' is not a size; write it like 4096, 64KiB or 2MiB", text);
  return static_cast<uint64_t>(*bytes);
}

uint64_t parse_rate(std::string_view text) {
  if (text.find("B/s") != std::string_view::npos || text.find("Bps") != std::string_view::npos) {
    throw Error("'{}' looks like bytes per second; give bits, like 1Gb/s", text);
  }
  const auto bits = scale(text, {{"", 1}, {"k", 1e3}, {"m", 1e6}, {"g", 1e9}, {"t", 1e12}},
                          {"", "b/s", "bps", "bit", "bit/s", "bits/s"});
  if (!bits) throw Error("'{}' is not a rate; write it like 500Mb/s or 1Gb/s", text);
  // Slower links would hold a heartbeat behind queued data until its sender was declared dead.
  if (*bits < 1e6) throw Error("the rate '{}' is below the least, 1Mb/s", text);
  return static_cast<uint64_t>(std::llround(*bits));
}

Duration parse_duration(std::string_view text) {
  const auto nanoseconds = scale(text, {{"ns", 1},
                                        {"us", 1e3},
                                        {"µs", 1e3},
                                        {"μs", 1e3},
                                        {"ms", 1e6},
                                        {"s", 1e9},
                                        {"", 1e9},
                                        {"m", 60e9},
                                        {"min", 60e9},
                                        {"h", 3600e9}});
  if (!nanoseconds) throw Error("'{}' is not a duration; write it like 50us, 2ms or 30s", text);
  return Duration(std::llround(*nanoseconds));
}

double parse_probability(std::string_view text) {
  const auto probability = scale(text, {{"", 1}, {"%", 0.01}});
  if (!probability || *probability > 1) {
    throw Error("'{}' is not a probability from 0 to 1; write it like 0.05 or 5%", text);
  }
  return *probability;
}

std::string format_size(uint64_t bytes) {
  for (const Unit unit : {Unit{"GiB", 0x1p30}, Unit{"MiB", 0x1p20}, Unit{"KiB", 0x1p10}}) {
    const double scaled = static_cast<double>(bytes) / unit.factor;
    if (scaled >= 1) return fmt::format("{:.4g} {}", scaled, unit.name);
  }
  return fmt::format("{} B", bytes);
}

}  // namespace weir
