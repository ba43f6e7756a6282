#include "common/fabric/wiring.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir {
namespace {

constexpr const char* kNoMixing =
    "a link between two hosts needs a fabric with no switch, and with no other kind of link";

}  // namespace

std::optional<std::string> Wiring::connect(const std::string& one, const std::string& other) {
  if (is_host(one) && is_host(other)) return connect_hosts(one, other);
  if (!in_mesh_.empty()) return kNoMixing;
  for (const std::string& name : {one, other}) {
    if (!in_tree_.insert(name).second && is_host(name)) {
      return fmt::format("host '{}' already has a link; a host has one", name);
    }
  }
  if (part_of(one) == part_of(other)) {
    return fmt::format("this link closes a loop through '{}'; the links must form a tree", one);
  }
  joined_to_.emplace(part_of(one), part_of(other));
  return {};
}

std::optional<std::string> Wiring::connect_hosts(const std::string& one, const std::string& other) {
  if (!fabric_.switches.empty() || !in_tree_.empty()) return kNoMixing;
  if (one == other) return fmt::format("this link closes a loop through '{}'", one);
  if (in_mesh_.insert(std::minmax(one, other)).second) return {};
  return fmt::format("'{}' and '{}' already have a link", one, other);
}

std::string Wiring::part_of(std::string name) const {
  while (joined_to_.contains(name)) name = joined_to_.at(name);
  return name;
}

std::optional<Wiring::Gap> Wiring::find_gap() const {
  if (!in_mesh_.empty()) return find_gap_in_mesh();
  const std::string& controller = fabric_.controller().name;
  for (const std::string& name : fabric_.node_names()) {
    if (part_of(name) == part_of(controller)) continue;
    return Gap{name,
               fmt::format("no path leads from '{}' to '{}'; add a [[link]]", name, controller)};
  }
  return {};
}

std::optional<Wiring::Gap> Wiring::find_gap_in_mesh() const {
  for (const Host& host : fabric_.hosts) {
    for (const Host* earlier = fabric_.hosts.data(); earlier != &host; ++earlier) {
      if (in_mesh_.contains(std::minmax(host.name, earlier->name))) continue;
      return Gap{host.name, fmt::format("no link leads from '{}' to '{}', and hosts forward "
                                        "nothing; add a [[link]]",
                                        host.name, earlier->name)};
    }
  }
  return {};
}

}  // namespace weir
