// What is refused in a TOML text before the parser sees it. toml++ explains poorly what editors and
// web pages do to a file, recurses once for each level of nesting, and has undefined behaviour on
// some letters outside quotes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir {

struct TextFault {
  size_t line = 0;
  std::string cause;
};

std::optional<TextFault> find_text_fault(std::string_view text);

}  // namespace weir
