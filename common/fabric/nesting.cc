#include "common/fabric/nesting.h"

#include <algorithm>

namespace weir {
namespace {

// The place of the last character of the string that starts at `at`.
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
      return at;
    }
  }
  return text.size();
}

}  // namespace

std::optional<size_t> find_deep_nesting(std::string_view text) {
  unsigned brackets = 0;
  unsigned dots = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
      case '\'':
        at = end_of_string(text, at);
        break;
      case '#':
        at = std::min(text.find('\n', at), text.size()) - 1;
        break;
      case '[':
      case '{':
        ++brackets;
        break;
      case ']':
      case '}':
        brackets -= std::min(brackets, 1U);
        break;
      case '.':
        ++dots;
        break;
      case '=':
      case ',':
      case '\n':
        dots = 0;
        break;
      default:
        break;
    }
    if (brackets > kDeepestNesting || dots >= kDeepestNesting) {
      return 1 + static_cast<size_t>(std::ranges::count(text.substr(0, at), '\n'));
    }
  }
  return {};
}

}  // namespace weir
