// The shorthands [leaf_spine] and [fat_tree], as the names and links that they stand for.
#pragma once

#include <array>

#include "common/fabric/toml_section.h"

namespace weir {

inline constexpr size_t kMaxFabricLinks = 32768;

using LinkEnds = std::array<std::string, 2>;

// Each part has a table of settings, which is empty if the file gives none.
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
