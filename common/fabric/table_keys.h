// The keys of the fabric file's four lists of tables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

using Keys = std::vector<std::string>;

// These also serve a shorthand's levels, which have none of the keys that tell entries apart.
Keys switch_settings();
Keys host_settings();
Keys link_settings();

Keys switch_keys();
Keys host_keys();
Keys link_keys();
Keys tenant_keys();

// Like "[[switch]] or [[host]]". Empty if none of the four takes the key.
std::string tables_that_take(std::string_view key);

}  // namespace weir
