// Keys of the fabric file that name nodes. Errors give the file, the line and the cause.
#pragma once

#include <array>

#include "common/fabric/fabric.h"
#include "common/fabric/toml_section.h"

namespace weir {

// The nodes that `pattern`, which was written under `key`, stands for. All exist.
std::vector<std::string> find_nodes(const TomlSection& section, std::string_view key,
                                    const std::string& pattern, const Fabric& fabric);

// The ends of each link that a list of one or two patterns stands for.
std::vector<std::array<std::string, 2>> read_link_ends(const TomlSection& section,
                                                       std::string_view key, const Fabric& fabric);

}  // namespace weir
