// Where a node's packet cores and memory belong, given where its physical ports are. It only
// chooses; Eal acts on it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weir {

// The NUMA node with the most ports; of equals, that of the earliest port.
std::optional<unsigned> home_of(std::span<const unsigned> nodes_of_ports);

struct CpuPlacement {
  size_t cores = 1;
  std::vector<unsigned> chosen;   // by the user: one for each core, or none
  std::vector<unsigned> allowed;  // the process's CPU set
  std::optional<unsigned> home;
  std::vector<unsigned> at_home;

  std::vector<unsigned> cpus_of_core(size_t core) const;
  // Empty unless some core will run away from home.
  std::string warning() const;
};

}  // namespace weir
