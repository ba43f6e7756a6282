#include "tools/weir/output/quantities.h"

#include <fmt/format.h>

#include <array>
#include <span>

namespace weir {
namespace {

// Uses the largest unit in which the value is at least 1. Each unit is 1000 times the one before.
std::string format_scaled(double value, std::span<const std::string_view> units) {
  if (value == 0) return "0";
  size_t unit = 0;
  for (; value >= 999.95 && unit + 1 < units.size(); ++unit) value /= 1000;
  const int decimals = value < 10 ? 3 : (value < 100 ? 2 : 1);
  return fmt::format("{:.{}f} {}", value, unit == 0 ? 0 : decimals, units[unit]);
}

}  // namespace

std::string format_time(Duration time) {
  constexpr auto kUnits = std::to_array<std::string_view>({"ns", "µs", "ms", "s"});
  return format_scaled(static_cast<double>(time.count()), kUnits);
}

std::string format_rate(double bits_per_second) {
  constexpr auto kUnits = std::to_array<std::string_view>({"b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s"});
  return format_scaled(bits_per_second, kUnits);
}

std::string format_short_time(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.1f} ms", seconds * 1e3);
  return fmt::format("{:.0f} µs", seconds * 1e6);
}

std::string format_short_rate(double bits_per_second) {
  if (bits_per_second >= 1e9) return fmt::format("{:.2f} Gb/s", bits_per_second / 1e9);
  if (bits_per_second >= 1e6) return fmt::format("{:.1f} Mb/s", bits_per_second / 1e6);
  return fmt::format("{:.1f} kb/s", bits_per_second / 1e3);
}

}  // namespace weir
