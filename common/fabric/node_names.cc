#include "common/fabric/node_names.h"

#include "common/base/suggest.h"
#include "common/fabric/name_range.h"

namespace weir {

std::vector<std::string> find_nodes(const TomlSection& section, std::string_view key,
                                    const std::string& pattern, const Fabric& fabric) {
  std::vector<std::string> names = section.blame(key, [&] { return expand_names(pattern); });
  for (const std::string& name : names) {
    if (fabric.find_node(name) != nullptr) continue;
    section.fail(key, fmt::format("no switch or host is named '{}'.{}", name,
                                  suggest(name, fabric.node_names())));
  }
  return names;
}

std::vector<std::array<std::string, 2>> read_link_ends(const TomlSection& section,
                                                       std::string_view key, const Fabric& fabric) {
  const std::vector<std::string> written = section.texts(key);
  if (written.empty() || written.size() > 2) {
    section.fail(key, fmt::format("`{}` must name one or two nodes", key));
  }
  const auto near = find_nodes(section, key, written[0], fabric);
  const auto far = written.size() == 2 ? find_nodes(section, key, written[1], fabric)
                                       : std::vector{std::string(kOutside)};
  return section.blame(key, [&] { return pair_names(near, far); });
}

}  // namespace weir
