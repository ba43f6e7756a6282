// This process's ancestry and network namespace, from /proc.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace weir {

struct Ancestor {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // NAME=VALUE at exec; empty for another user's process

  // An empty variable counts as unset.
  std::optional<std::string> variable(std::string_view name) const;
};

// This process, its parent, and so on.
std::vector<Ancestor> ancestors();

// Differs between machines, and between containers that have networks of their own.
std::string network_namespace_id();

}  // namespace weir
