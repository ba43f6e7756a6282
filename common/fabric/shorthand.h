// Expands the shorthands [leaf_spine] and [fat_tree] into node names and links.
#pragma once

#include <array>

#include "common/fabric/toml_section.h"

namespace weir {

inline constexpr size_t kMaxFabricLinks = 32768;

using LinkEnds = std::array<std::string, 2>;

// Each level of nodes and tier of links has a table of settings, empty if the file gives none.
struct Shorthand {
  struct Level {
    TomlSection settings;
    std::vector<std::string> names;
  };
  struct Tier {
    TomlSection settings;
    std::vector<LinkEnds> links;
  };

  std::vector<Level> switches;  // from the top down
  Level hosts;
  std::vector<Tier> tiers;  // from the hosts up
};

std::optional<Shorthand> read_shorthand(const TomlSection& root);

}  // namespace weir
