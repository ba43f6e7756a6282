// Chooses the CPUs and the NUMA node for a node's packet cores and memory, from where its physical
// ports are. Eal applies the choice.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weir {

// The home node: the NUMA node with the most ports. The earliest port breaks a tie.
std::optional<unsigned> home_of(std::span<const unsigned> nodes_of_ports);

struct CpuPlacement {
  size_t cores = 1;
  std::vector<unsigned> chosen;   // by the user: one for each core, or none
  std::vector<unsigned> allowed;  // the process's CPU set
  std::optional<unsigned> home;
  std::vector<unsigned> at_home;  // the home node's CPUs

  std::vector<unsigned> cpus_of_core(size_t core) const;
  // Empty unless some core will run outside the home node.
  std::string warning() const;
};

}  // namespace weir
