#include "common/fabric/text_faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "common/base/spaces.h"

namespace weir {
namespace {

constexpr unsigned kDeepestNesting = 16;
constexpr std::string_view kByteOrderMark = "\ufeff";
constexpr auto kCurlyQuotes = std::to_array<std::string_view>({"“", "”", "„", "‘", "’", "«", "»"});

TextFault fault_at(std::string_view text, size_t at, std::string cause) {
  return {1 + static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')), std::move(cause)};
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// `rest` starts with a character that is not ASCII.
std::string describe_stray(std::string_view rest) {
  if (starts_with_any(rest, kOddSpaces))
    return "this line has a no-break or invisible space; type it again with plain spaces";
  if (starts_with_any(rest, kCurlyQuotes))
    return R"(this line has a curly quote; use straight ones, like "this")";
  return "this line has a character outside quotes that is not ASCII; put names in straight "
         "quotes, and save the file as UTF-8";
}

// The place of the last character of the string that starts at `at`, if it is closed.
size_t end_of_string(std::string_view text, size_t at) {
  const char quote = text[at];
  const std::string_view triple = quote == '"' ? R"(""")" : "'''";
  const bool is_long = text.substr(at).starts_with(triple);
  for (at += is_long ? triple.size() : 1; at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (is_long && text.substr(at).starts_with(triple)) {
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    } else if (!is_long && (text[at] == quote || text[at] == '\n')) {
      return text[at] == quote ? at : std::string_view::npos;
    }
  }
  return std::string_view::npos;
}

// Follows the depth of brackets and of dotted keys.
class Nesting {
 public:
  void take(char letter) {
    if (letter == '[' || letter == '{') ++brackets_;
    if (letter == ']' || letter == '}') brackets_ -= std::min(brackets_, 1U);
    if (letter == '.') ++dots_;
    if (letter == '=' || letter == ',' || letter == '\n') dots_ = 0;
  }

  bool is_too_deep() const { return brackets_ > kDeepestNesting || dots_ >= kDeepestNesting; }

 private:
  unsigned brackets_ = 0;
  unsigned dots_ = 0;
};

std::optional<TextFault> find_fault_in_saving(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') < 2)
    return TextFault{1, "the file is in UTF-16, or is not text; save it as UTF-8"};
  for (size_t at = text.find('\r'); at != std::string_view::npos; at = text.find('\r', at + 1)) {
    if (!text.substr(at).starts_with("\r\n"))
      return fault_at(text, at, "this line ends in a bare CR; save the file with LF or CRLF");
  }
  return {};
}

std::optional<TextFault> find_fault_in_syntax(std::string_view text) {
  Nesting nesting;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    nesting.take(letter);
    if (nesting.is_too_deep()) {
      return fault_at(text, at,
                      fmt::format("tables and lists may nest at most {} deep", kDeepestNesting));
    }
    if (static_cast<unsigned char>(letter) >= 0x80)
      return fault_at(text, at, describe_stray(text.substr(at)));
    if (text.substr(at).starts_with("```"))
      return fault_at(text, at, "this is a Markdown fence; remove the lines with ```");
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter != '"' && letter != '\'') continue;
    const size_t end = end_of_string(text, at);
    if (end == std::string_view::npos)
      return fault_at(text, at, fmt::format("a string is not closed by a straight {}", letter));
    at = end;
  }
  return {};
}

}  // namespace

std::optional<TextFault> find_text_fault(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const auto fault = find_fault_in_saving(text);
  return fault ? fault : find_fault_in_syntax(text);
}

}  // namespace weir
