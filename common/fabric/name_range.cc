#include "common/fabric/name_range.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "common/base/error.h"

namespace weir {
namespace {

constexpr size_t kMaxPatternBytes = 1024;

[[noreturn]] void refuse(std::string_view pattern) {
  throw Error("'{}' has a bad range; write it like h[0-31] or h[0-3,8]", pattern);
}

void check_count(size_t count, std::string_view pattern) {
  if (count > kMaxFabricNodes)
    throw Error("'{}' stands for more than {} names", pattern, kMaxFabricNodes);
}

uint64_t parse_bound(std::string_view text, std::string_view pattern) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) refuse(pattern);
  return number;
}

// Expands the text between one pair of brackets.
std::vector<std::string> expand_numbers(std::string list, std::string_view pattern) {
  std::erase(list, ' ');
  std::vector<std::string> numbers;
  for (size_t at = 0; at <= list.size();) {
    const std::string item = list.substr(at, list.find(',', at) - at);
    at += item.size() + 1;
    const size_t dash = item.find('-');
    const std::string low = item.substr(0, dash);
    const uint64_t first = parse_bound(low, pattern);
    const uint64_t last =
        dash == std::string_view::npos ? first : parse_bound(item.substr(dash + 1), pattern);
    if (last < first) refuse(pattern);
    check_count(numbers.size() + last - first + 1, pattern);
    for (uint64_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
    }
  }
  return numbers;
}

}  // namespace

std::vector<std::string> expand_names(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) throw Error("it is over {} bytes long", kMaxPatternBytes);
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern;;) {
    const size_t open = rest.find('[');
    const size_t close = rest.find(']');
    for (std::string& name : names) name += rest.substr(0, open);
    if (open == std::string_view::npos && close == std::string_view::npos) return names;
    if (close == std::string_view::npos || close < open) refuse(pattern);

    const auto numbers =
        expand_numbers(std::string(rest.substr(open + 1, close - open - 1)), pattern);
    check_count(names.size() * numbers.size(), pattern);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& number : numbers) longer.push_back(name + number);
    }
    names = std::move(longer);
    rest.remove_prefix(close + 1);
  }
}

std::vector<std::array<std::string, 2>> pair_names(const std::vector<std::string>& left,
                                                   const std::vector<std::string>& right) {
  const size_t count = std::max(left.size(), right.size());
  if (count % left.size() != 0 || count % right.size() != 0) {
    throw Error("{} names cannot be paired with {}; one number must divide the other", left.size(),
                right.size());
  }
  std::vector<std::array<std::string, 2>> pairs;
  pairs.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    pairs.push_back({left[index * left.size() / count], right[index * right.size() / count]});
  }
  return pairs;
}

}  // namespace weir
