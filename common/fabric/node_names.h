// Resolves node names and ranges in the fabric file. Errors give the file, the line and the cause.
#pragma once

#include <array>

#include "common/fabric/fabric.h"
#include "common/fabric/toml_section.h"

namespace weir {

// Expands `pattern`, which was written under `key`. Throws unless all those nodes exist.
std::vector<std::string> find_nodes(const TomlSection& section, std::string_view key,
                                    const std::string& pattern, const Fabric& fabric);

// The ends of each link that a list of one or two patterns stands for.
std::vector<std::array<std::string, 2>> read_link_ends(const TomlSection& section,
                                                       std::string_view key, const Fabric& fabric);

}  // namespace weir
