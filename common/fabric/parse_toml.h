// A TOML text as tables.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

namespace weir {

// Throws an Error that starts with "file:line: " for bad syntax.
toml::table parse_toml(std::string_view text, const std::string& file_name);

}  // namespace weir
