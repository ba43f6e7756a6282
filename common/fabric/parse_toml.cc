// Parses TOML with toml++, after a scan for input that toml++ 3.3 cannot be trusted with:
//
// - It recurses once for each level of nesting, so deep nesting would overflow the stack.
// - Its test for whitespace has undefined behaviour on many non-ASCII characters outside strings
//   and comments, among them U+00A1 to U+0499.
//
// The scan also refuses bare CRs and unclosed strings, after which it could not tell where a
// comment or a string ends.
#include <algorithm>
#include <array>
#include <span>

#include "common/base/spaces.h"
#include "common/fabric/toml_section.h"

namespace weir {
namespace {

constexpr unsigned kMaxNesting = 16;
constexpr std::string_view kByteOrderMark = "\ufeff";
// Non-ASCII characters that toml++ reports safely, and so the scan lets through.
constexpr auto kSafeQuotes = std::to_array<std::string_view>({"“", "”", "„", "‘", "’"});

struct TextFault {
  size_t line = 0;
  std::string cause;
};

TextFault fault_at(std::string_view text, size_t at, std::string cause) {
  return {1 + static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n')), std::move(cause)};
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// `rest` starts with a character that is not ASCII.
std::string describe_non_ascii(std::string_view rest) {
  if (starts_with_any(rest, kOddSpaces))
    return "this line has a no-break or invisible space; type it again with plain spaces";
  return "this line has a character outside quotes that is not ASCII; put names in straight "
         "quotes, and save the file as UTF-8";
}

// The index of the last character of the string that starts at `at`, or npos if it is not closed.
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

  bool is_too_deep() const { return brackets_ > kMaxNesting || dots_ >= kMaxNesting; }

 private:
  unsigned brackets_ = 0;
  unsigned dots_ = 0;
};

std::optional<TextFault> find_bare_cr(std::string_view text) {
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
                      fmt::format("tables and lists may nest at most {} deep", kMaxNesting));
    }
    if (starts_with_any(text.substr(at), kSafeQuotes)) {
      at += kSafeQuotes[0].size() - 1;
      continue;
    }
    if (static_cast<unsigned char>(letter) >= 0x80)
      return fault_at(text, at, describe_non_ascii(text.substr(at)));
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter != '"' && letter != '\'') continue;
    const size_t end = end_of_string(text, at);
    if (end == std::string_view::npos)
      return fault_at(text, at, fmt::format("a string is not closed by a straight {}", letter));
    at = end;
  }
  return {};
}

std::optional<TextFault> find_text_fault(std::string_view text) {
  // toml++ stops at once at a byte that no TOML text has, and the scan would only misread the rest.
  if (text.find_first_of(std::string_view("\0\xfe\xff", 3)) < 2) return {};
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const auto fault = find_bare_cr(text);
  return fault ? fault : find_fault_in_syntax(text);
}

std::string_view line_of(std::string_view text, size_t number) {
  for (; number > 1; --number) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

std::string_view remedy_for(std::string_view description, std::string_view line) {
  if (description.find("utf-8") != std::string_view::npos) return "; save the file as UTF-8";
  if (description.find("redefine") != std::string_view::npos)
    return "; give each key only once in a table";
  line = line.substr(0, line.find('#'));
  if (line.find('=') == std::string_view::npos ||
      line.find_first_of("\"'") != std::string_view::npos)
    return {};
  if (line.find("True") != std::string_view::npos || line.find("False") != std::string_view::npos)
    return "; write true and false in lower case";
  return R"(; text, and a number with a unit, go in quotes, like "2MiB")";
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& file_name) {
  if (const auto fault = find_text_fault(text))
    throw Error("{}:{}: {}", file_name, fault->line, fault->cause);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const size_t line = error.source().begin.line;
    throw Error("{}:{}: {}{}", file_name, line, error.description(),
                remedy_for(error.description(), line_of(text, line)));
  }
}

}  // namespace weir
