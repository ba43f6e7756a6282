#include "common/fabric/parse_toml.h"

#include "common/base/error.h"
#include "common/fabric/text_faults.h"

namespace weir {
namespace {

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
